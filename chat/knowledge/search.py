"""Searching a site's knowledge. It isn't sealed, so each process keeps its index in memory."""

import threading
from collections import defaultdict
from uuid import UUID

from inference import request as requests
from inference.ranking.passages import PassageEntry, PassageIndex
from inference.ranking.query import Query
from memory.engines import embedder
from memory.models import Passage, Site
from memory.receipts import for_request, passages_by_id

_indexes: dict[UUID, tuple[int, PassageIndex]] = {}
_building: dict[UUID, threading.Lock] = defaultdict(threading.Lock)


def search_knowledge(
    site: Site, query: Query, limit: int, *, floor: bool
) -> list[requests.Passage]:
    ids = [hit.id for hit in index_of(site).search(query, limit) if hit.relevant or not floor]
    rows = passages_by_id(ids)
    return [for_request(rows[passage_id]) for passage_id in ids]


def index_of(site: Site) -> PassageIndex:
    with _building[site.id]:
        if site.id not in _indexes or _indexes[site.id][0] < site.knowledge_version:
            _indexes[site.id] = site.knowledge_version, _build(site)
        return _indexes[site.id][1]


def _build(site: Site) -> PassageIndex:
    model = embedder()
    live = Passage.objects.filter(site=site, source__isnull=False).order_by("created_at")
    columns = live.values_list("id", "title", "text", "embedded_with", "vectors")
    return PassageIndex(
        PassageEntry(
            str(passage_id),
            title,
            text,
            bytes(vectors) if vectors and model and embedded_with == model.name else None,
        )
        for passage_id, title, text, embedded_with, vectors in columns.iterator()
    )
