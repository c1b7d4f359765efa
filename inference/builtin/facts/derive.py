"""From a customer's messages to claims."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inference.builtin.facts.answers import as_detail, bare_value, question_in, with_question
from inference.builtin.facts.clauses import Clause, clauses
from inference.builtin.facts.dates import with_dates
from inference.builtin.facts.lasting import is_lasting
from inference.builtin.facts.topics import Statement, given_in_passing, kinds, spelled_out
from inference.conversation import Claim, Line
from inference.embedding import Embedder
from inference.gist import content_words, has, plain, rule
from inference.language import language_of
from inference.sensitive import is_instruction, is_storable, without_secrets
from inference.tokens import count_tokens
from inference.words import sentences

# Of a long paste, only this many characters are read at each end, where people write themselves.
_EDGE = 2000
_LONGEST_SENTENCE = 500
_MOST_CLAIMS = 16
_MOST_VECTORS = 4
_FACT_TOKENS = 100
_SHORT_ANSWER_WORDS = 4


@dataclass(frozen=True)
class _Context:
    """What a message may lean on."""

    question: str = ""
    # The customer's last message, if it broke off: "my address is".
    unfinished: str = ""
    last_topic: str = ""


def derive_claims(
    fresh: Sequence[Line], preceding: Line | None, embedder: Embedder | None
) -> tuple[Claim, ...]:
    """What the visitor said of themselves. Other lines only give the question being answered."""
    lines = [preceding, *fresh] if preceding else fresh
    claims: list[Claim] = []
    context, answered = _Context(), False
    for at, line in enumerate(without_secrets([_bounded(line) for line in lines])):
        if line.role != "visitor":
            question = question_in(line.text) or ("" if answered else context.question)
            context, answered = _Context(question, last_topic=context.last_topic), False
            continue
        text = f"{context.unfinished} {line.text}".strip()
        if has("unfinished", plain(text)):
            context = replace(context, unfinished=line.text)
            continue
        statements = _statements(text, context, answered, embedder)
        topics = [context.last_topic, *(each.topic for each in statements if each.topic)]
        context, answered = _Context(context.question, last_topic=topics[-1]), True
        if at > 0 or not preceding:
            claims += [
                Claim(with_dates(s.text, line.said_at.date()), line.seq, line.said_at, s.topic, s.value)
                for s in statements
            ]
    return tuple(claims)


def _bounded(line: Line) -> Line:
    if len(line.text) <= 2 * _EDGE:
        return line
    # A sentence that the cut went through may have lost its "not", or the name of its secret.
    whole = sentences(line.text[:_EDGE])[:-1] + sentences(line.text[-_EDGE:])[1:]
    return replace(line, text="\n".join(whole))


def _statements(
    text: str, context: _Context, answered: bool, embedder: Embedder | None
) -> list[Statement]:
    parts = [
        clause
        for sentence in sentences(text)
        if not is_instruction(sentence)
        for clause in clauses(_shortened(sentence))
    ]
    details: list[Statement] = []
    # A detail interrupts a story, so each is a list of clauses that may belong together.
    stories: list[list[Clause]] = [[]]
    for clause in parts:
        found = [*clause.statements] or _implied(clause, context)
        details += found
        if found or clause.is_request:
            stories.append([])
        if clause.statements:
            details += [s for s in given_in_passing(clause.text) if s.topic != found[0].topic]
        elif not found and not clause.is_request:
            stories[-1].append(clause)
    others: list[Statement] = []
    if not is_instruction(text):
        question = "" if answered or details else context.question
        others = _told(stories, parts, question, embedder)
    distinct = {(s.topic, s.value) if s.topic else s.text: s for s in details + others}
    return [s for s in distinct.values() if is_storable(s.text)][:_MOST_CLAIMS]


def _shortened(sentence: str) -> str:
    sentence = " ".join(sentence.split())
    if len(sentence) <= _LONGEST_SENTENCE:
        return sentence
    return sentence[:_LONGEST_SENTENCE].rsplit(" ", 1)[0] + "…"


def _implied(clause: Clause, context: _Context) -> list[Statement]:
    """Details that aren't stated in full: in passing, as an answer, or as a correction."""
    if found := given_in_passing(clause.text):
        return found
    if clause.is_request:
        return []
    language = language_of(clause.text)
    if corrected := rule(language, "<bare_correction>").match(plain(clause.text)):
        name = context.last_topic.partition(":")[0]
        for kind in kinds(language):
            if kind["name"] == name and "sentence" in kind:
                return [
                    replace(each, text=f"{corrected['marker']}{each.text}")
                    for each in spelled_out(kind, bare_value(corrected["value"]))
                ]
    return as_detail(clause.text, context.question) if context.question else []


def _told(
    stories: list[list[Clause]], parts: list[Clause], question: str, embedder: Embedder | None
) -> list[Statement]:
    """The informative clauses without a topic. One that leans on the last is joined to it."""
    requests = [plain(clause.text) for clause in parts if clause.is_request]
    beside_request = any(has("service", each) or has("plea", each) for each in requests)
    told: list[str] = []
    vectors_left = _MOST_VECTORS
    for story in stories:
        follows = False
        for clause in story:
            wording = plain(clause.text)
            words = content_words(wording)
            leans = not has("first_person_word", wording) or has("refers_back", wording)
            is_answer = bool(question) and not told and 0 < len(words) <= _SHORT_ANSWER_WORDS
            if not _informs(wording, len(words), is_answer or follows):
                continue
            # Once a message has proved to be about the customer's life, only signs reopen the doubt.
            doubtful = not told or beside_request or has("service", wording)
            if doubtful:
                vectors_left -= 1
                judged = f"{plain(question)} {wording}" if is_answer and leans else wording
                judge = embedder if vectors_left >= 0 else None
                if not is_lasting(judged, beside_request=beside_request, embedder=judge):
                    follows = False
                    continue
            if follows and leans and count_tokens(told[-1] + clause.text) <= _FACT_TOKENS:
                told[-1] = _joined(told[-1], clause.text)
            elif is_answer and leans:
                told.append(with_question(clause.text, question))
            else:
                told.append(clause.text)
            follows = True
    return [Statement(text) for text in told]


def _informs(wording: str, words: int, has_context: bool) -> bool:
    if has("pleasantry", wording):
        return False
    if has("first_person_word", wording) or has("standing", wording):
        return words >= (3 if has("reaction", wording) else 1)
    if has("reaction", wording):
        return False
    return words >= (1 if has_context or has("bare_correction", wording) else 2)


def _joined(first: str, second: str) -> str:
    separator = " " if first[-1] in ".!。！)）" else "; "
    return first + separator + second
