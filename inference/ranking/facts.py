"""Search over one customer's facts, which are packed in blocks."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.embedding import Embedder
from inference.ranking.query import Hit, Query
from inference.words import terms

BLOCK_SIZE = 512


@dataclass(frozen=True)
class FactEntry:
    id: str
    text: str
    topic: str
    # The text of the message before the fact's source.
    context: str
    session: str


@dataclass(frozen=True)
class FactBlock:
    model: str
    _rows: list[Any]

    @classmethod
    def build(cls, entries: Iterable[FactEntry], embedder: Embedder | None) -> "FactBlock":
        return cls(embedder.name if embedder else "", []).extended(entries, embedder)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FactBlock":
        return cls(*json.loads(data))

    def to_bytes(self) -> bytes:
        return json.dumps([self.model, self._rows]).encode()

    def extended(self, entries: Iterable[FactEntry], embedder: Embedder | None) -> "FactBlock":
        rows = list(self._rows)
        for entry in entries:
            vector = []
            if embedder and embedder.name == self.model:
                vector = embedder.embed([entry.text])[0].tolist()
            rows.append([entry.id, entry.topic, terms(entry.text), vector])
        return FactBlock(self.model, rows)

    def without(self, ids: Iterable[str]) -> "FactBlock":
        gone = set(ids)
        return FactBlock(self.model, [row for row in self._rows if row[0] not in gone])

    def __len__(self) -> int:
        return len(self._rows)


def search_facts(blocks: Sequence[FactBlock], query: Query, limit: int) -> list[Hit]:
    hits = []
    for block in blocks:
        for id_, _, words, vector in block._rows:
            shared, cosine = len(query.terms & set(words)) / max(1, len(query.terms)), 0.0
            if vector and query.vector is not None and query.model == block.model:
                cosine = float(np.array(vector) @ query.vector)
            hits.append(Hit(id_, shared + cosine, cosine > 0.3 or shared > 0.25))
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def related_facts(blocks: Sequence[FactBlock], query: Query, topic: str) -> list[str]:
    same = [row[0] for block in blocks for row in block._rows if topic and row[1] == topic]
    return list(dict.fromkeys([*same[-20:], *(hit.id for hit in search_facts(blocks, query, 8))]))
