"""Storing what an archive holds of its site: what receipts cite, instructions and knowledge."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID, uuid5

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from inference.engines import default_instructions
from inference.ranking.passages import passage_vectors
from memory.archive import records
from memory.archive.checking import CheckedFile
from memory.archive.counts import ImportCounts, NotRestored
from memory.engines import embedder
from memory.models import Instructions, KnowledgeSource, Passage, Site, ToolDefinitions
from memory.sites import find_site, instructions_of, update_site

# Each batch is one transaction, short enough not to hold up turns.
BATCH_ROWS = 200
_UNFINISHED = "Its import from an archive didn't finish. Import the archive again."
_CITED: tuple[tuple[str, type[records.Record], Any], ...] = (
    ("instructions", records.Instructions, Instructions),
    ("tool_definitions", records.ToolDefinitions, ToolDefinitions),
    ("passages", records.Passage, Passage),
)

_Item = TypeVar("_Item")


def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield batch


def restore_cited(site: Site, file: CheckedFile) -> dict[UUID, UUID]:
    """For receipts alone: no turn uses these rows. Returns the id that each has here.

    They are named by their content, so that the customers who cite one share it.
    """
    ids = {}
    for section, model, table in _CITED:
        for batch in batches(file.read(section, model)):
            at_home = table.objects.filter(site=site, id__in=[record.id for record in batch])
            present, rows = set(at_home.values_list("id", flat=True)), []
            for record in batch:
                ids[record.id] = record.id
                if record.id not in present:
                    content = record.model_dump(exclude={"id", "created_at", "version"})
                    ids[record.id] = uuid5(site.id, json.dumps([section, content]))
                    row = table(id=ids[record.id], site=site, created_at=record.created_at)
                    vars(row).update(content)
                    rows.append(row)
            # In one order, so that two imports which share rows don't deadlock.
            rows.sort(key=lambda row: row.id)
            table.objects.bulk_create(rows, ignore_conflicts=True)
    return ids


def restore_site(site: Site, file: CheckedFile, counts: ImportCounts, dry_run: bool) -> None:
    """Adds what the site lacks, and replaces nothing that its admin has set."""
    site = find_site(site.id)
    about: records.Site = file.about
    if (own := instructions_of(site).text) != about.instructions:
        if own != default_instructions() or site.instructions_version > 1:
            counts.leave_out(NotRestored.INSTRUCTIONS)
        elif not dry_run:
            update_site(site.id, {"instructions": about.instructions})
    if lacking := {tool.name for tool in about.tools} - {tool["name"] for tool in site.tools}:
        counts.leave_out(NotRestored.TOOLS, len(lacking))

    sources = {}
    for record in file.read("knowledge_sources", records.KnowledgeSource):
        source = KnowledgeSource.objects.filter(site=site, name=record.name).first()
        if source and source.problem != _UNFINISHED:
            if source.created_at != record.created_at:
                counts.leave_out(NotRestored.KNOWLEDGE)
        elif not dry_run:
            fields = record.model_dump(exclude={"id", "name"}) | {"problem": _UNFINISHED}
            sources[record.id], _ = KnowledgeSource.objects.get_or_create(
                site=site, name=record.name, defaults=fields
            )
    if sources:
        _restore_knowledge(site, file, sources)


def _restore_knowledge(site: Site, file: CheckedFile, sources: dict[UUID, KnowledgeSource]) -> None:
    wanted = (
        each for each in file.read("knowledge", records.LivePassage) if each.source in sources
    )
    model = embedder()
    for batch in batches(wanted):
        rows = []
        for record in batch:
            source, content = sources[record.source], record.model_dump(exclude={"id", "source"})
            row = Passage(id=uuid5(source.id, str(record.id)), site=site, source=source, **content)
            if model:
                row.vectors = passage_vectors(row.title, row.text, model)
                row.embedded_with = model.name
            rows.append(row)
        Passage.objects.bulk_create(rows, ignore_conflicts=True)
    with transaction.atomic():
        Site.objects.filter(id=site.id).update(knowledge_version=F("knowledge_version") + 1)
        for source in sources.values():
            source.problem, source.read_at = "", timezone.now()
            source.save(update_fields=["problem", "read_at"])
