"""A sentence taken apart, so that what lasts can be kept without the request around it."""

from dataclasses import dataclass
from itertools import pairwise

from inference.builtin.facts.topics import Statement, stated
from inference.gist import has, plain, rule
from inference.language import language_of, rules
from inference.sensitive import is_storable


@dataclass(frozen=True)
class Clause:
    text: str
    is_request: bool = False
    statements: tuple[Statement, ...] = ()


def clauses(sentence: str) -> list[Clause]:
    """Requests, statements under a topic, and the runs of other clauses between them.

    Suppositions, and clauses that hold a secret, are left out.
    """
    language = language_of(sentence)
    found: list[Clause] = []
    run_start = 0
    joints = [joint.end() for joint in rule(language, "<joint>").finditer(sentence)]
    for start, end in pairwise(sorted({0, *joints, len(sentence)})):
        text = _tidy(sentence[start:end], language)
        previous = found[-1] if found else None
        in_run = previous is not None and not (previous.is_request or previous.statements)
        if has("supposition", plain(text)):
            if in_run and has("unreal", plain(sentence)):
                found.pop()
            elif in_run:
                whole = _tidy(sentence[run_start:], language)
                found[-1] = found[-1] if has("request", plain(whole)) else Clause(whole)
            break
        if not text or not is_storable(text):
            run_start = end
            found.append(Clause("", is_request=True))
            continue
        clause = _read(text, previous)
        if in_run and not (clause.is_request or clause.statements):
            found[-1] = Clause(_tidy(sentence[run_start:end], language))
        else:
            run_start = start
            found.append(clause)
    return [clause for clause in found if clause.text]


def _read(text: str, previous: Clause | None) -> Clause:
    language, wording = language_of(text), plain(text)
    after_request = previous is not None and previous.is_request and bool(previous.text)
    # In "can you help, I'm new here?" the question mark belongs to the first clause.
    if has("request", wording.rstrip("?") if after_request else wording):
        return Clause(text, is_request=True)
    if previous and previous.text and not has("own_subject", wording):
        if not previous.statements and has("someone_else", plain(previous.text)):
            return Clause(text)
        whole = rules(language)["facts"]["with_subject"].format(text)
        if previous.statements and has("predicate", wording) and (statements := stated(whole)):
            return Clause(whole, statements=tuple(statements))
    if statements := stated(text.rstrip("?？")):
        return Clause(text, statements=tuple(statements))
    return Clause(text, is_request=after_request and not has("own_subject", wording))


def _tidy(text: str, language: str) -> str:
    """Without the greetings and links around it, and ending as a sentence does."""
    text = rule(language, "^<opener>{1,6}").sub("", text.strip())
    for ending, finished in rules(language)["facts"]["endings"]:
        text = rule(language, ending).sub(finished, text)
    return text.strip()
