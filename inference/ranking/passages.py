"""Search over a site's knowledge passages."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from inference.embedding import Embedder
from inference.ranking.query import Hit, Query
from inference.words import terms


@dataclass(frozen=True)
class PassageEntry:
    id: str
    title: str
    text: str
    # From `passage_vectors`; None where the current model hasn't embedded the passage.
    vectors: bytes | None


def passage_vectors(title: str, text: str, embedder: Embedder) -> bytes:
    return embedder.embed([title, text]).tobytes()


class PassageIndex:
    def __init__(self, entries: Iterable[PassageEntry]) -> None:
        self._rows = [
            (entry.id, frozenset(terms(f"{entry.title} {entry.text}")), entry.vectors)
            for entry in entries
        ]

    def search(self, query: Query, limit: int) -> list[Hit]:
        hits = []
        for id_, words, vectors in self._rows:
            shared, cosine = len(words & query.terms) / max(1, len(query.terms)), 0.0
            if vectors and query.vector is not None:
                rows = np.frombuffer(vectors, np.float32).reshape(2, -1)
                cosine = float((rows @ query.vector).max())
            hits.append(Hit(id_, shared + cosine, cosine > 0.5 or shared > 0.6))
        return sorted(hits, key=lambda hit: -hit.score)[:limit]
