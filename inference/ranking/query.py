"""What is searched for, prepared once a turn, and what a search finds."""

from dataclasses import dataclass

from inference.embedding import Embedder, Vectors
from inference.words import terms

_MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class Hit:
    id: str
    score: float
    # Whether it is above the relevance floor.
    relevant: bool


@dataclass(frozen=True, eq=False)
class Query:
    terms: frozenset[str]
    vector: Vectors | None
    model: str


def make_query(text: str, embedder: Embedder | None, context: str = "") -> Query:
    """`context` is what the visitor said before, newest last."""
    text = text[:_MAX_CHARACTERS]
    if text.lower().startswith("and "):
        text = f"{context[-_MAX_CHARACTERS:]} {text}"
    vector = embedder.embed([text])[0] if embedder and embedder.reads(text) else None
    return Query(frozenset(terms(text)), vector, embedder.name if embedder else "")
