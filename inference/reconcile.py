"""How a new claim stands to the facts already known."""

from collections.abc import Sequence
from dataclasses import dataclass

from inference.conversation import Claim, KnownFact
from inference.words import terms


@dataclass(frozen=True)
class Verdict:
    repeats: str | None = None
    replaces: tuple[str, ...] = ()


def reconcile(claim: Claim, known: Sequence[KnownFact]) -> Verdict:
    for fact in known:
        if terms(fact.text) == terms(claim.text):
            return Verdict(repeats=fact.id)
    rivals = (f for f in known if f.id == claim.replaces or (f.topic and f.topic == claim.topic))
    return Verdict(replaces=tuple(fact.id for fact in rivals))


def mentions(fact: KnownFact, text: str) -> bool:
    wanted = set(terms(fact.value or fact.text))
    return bool(wanted) and wanted <= set(terms(text))
