"""A customer's profile: their most prominent facts, as they put them."""

from collections.abc import Sequence

from inference.conversation import KnownFact
from inference.tokens import clip_to_tokens


def prominence(topic: str, text: str) -> int:
    return 1 if topic else 0


def describe(facts: Sequence[KnownFact]) -> str:
    ranked = sorted(facts, key=lambda fact: -prominence(fact.topic, fact.text))
    return clip_to_tokens("\n".join(fact.text for fact in ranked), 150)
