"""Importing a file: our own archive, or conversations that were held elsewhere."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from typing import IO
from uuid import UUID

from memory import audit
from memory.archive.counts import ImportCounts
from memory.archive.formats.parts import WHY, Conversation, LeftOut, Tally
from memory.archive.reading import naming, read_conversations
from memory.archive.restoring import restore_archive
from memory.archive.storing import Storing
from memory.archive.zips import is_our_archive, is_zip, opened_zip
from memory.checks import checked_name
from memory.connections import release_connections
from memory.customers import find_customer, find_or_create_customer
from memory.decoding import UnreadableFile
from memory.errors import CustomerGone, Problem
from memory.models import Site
from memory.upkeep import hint_upkeep

Progress = Callable[[int, int], None]


def import_conversations(
    *,
    site: Site,
    external_id: str | None,
    filename: str,
    file: IO[bytes],
    by: str,
    dry_run: bool = False,
    use_model: bool = False,
    progress: Progress = lambda done, total: None,
) -> ImportCounts:
    """A file with a fault stores nothing. An import that was interrupted can be run again.

    Upkeep follows: by the built-in engine, or with `use_model` by the site's own.
    """
    if external_id is not None:
        checked_name(external_id, "The customer's id")
    with naming(filename):
        if not file.seekable():
            raise UnreadableFile("it is read twice, so it must be a file, and not a pipe.")
        with opened_zip(file) if is_zip(file) else nullcontext(file) as source:
            if isinstance(source, zipfile.ZipFile) and is_our_archive(source):
                counts = restore_archive(
                    site=site,
                    archive=source,
                    external_id=external_id,
                    dry_run=dry_run,
                    progress=progress,
                )
                if not dry_run:
                    customer_id = _existing(site, external_id)
                    audit.record(site.id, by, "imported", "archive", customer_id=customer_id)
                return counts
            if external_id is None:
                raise Problem("bad_request", "Say which customer these conversations belong to.")

            reading = _Reading(source, progress, passes=1 if dry_run else 2)
            if dry_run:
                customer_id = _existing(site, external_id)
            else:
                # The first pass only looks for faults.
                release_connections()
                for _ in reading:
                    pass
                customer_id = find_or_create_customer(site.id, external_id).id
                audit.record(site.id, by, "imported", "conversations", customer_id=customer_id)
            storing = Storing(site, customer_id, dry_run=dry_run, use_model=use_model)
            for conversation in reading:
                storing.add(conversation)
    if customer_id and not dry_run:
        hint_upkeep(customer_id)
    for kind, count in (+reading.left_out).most_common():
        storing.counts.left_out[kind.value], storing.counts.why[kind.value] = count, WHY[kind]
    return storing.counts


def _existing(site: Site, external_id: str | None) -> UUID | None:
    with suppress(CustomerGone):
        return find_customer(site.id, external_id).id if external_id else None
    return None


class _Reading:
    """Each iteration is a pass over the file. Progress is in bytes, over all passes."""

    def __init__(
        self, source: IO[bytes] | zipfile.ZipFile, progress: Progress, passes: int
    ) -> None:
        if isinstance(source, zipfile.ZipFile):
            size = sum(entry.file_size for entry in source.infolist())
        else:
            size = source.seek(0, io.SEEK_END)
        self._source, self._progress, self._done, self._total = source, progress, 0, size * passes
        self.left_out = Tally()

    def __iter__(self) -> Iterator[Conversation]:
        self.left_out, found = Tally(), False
        for conversation in read_conversations(self._source, self.left_out, self._advance):
            if conversation.messages or conversation.notes:
                found = True
                yield conversation
            else:
                self.left_out[LeftOut.EMPTY_CONVERSATIONS] += 1
        if not found:
            kinds = (
                f" Left out: {kind} ({n:,}). {WHY[kind]}" for kind, n in (+self.left_out).items()
            )
            raise UnreadableFile("it holds no messages." + "".join(kinds))

    def _advance(self, size: int) -> None:
        self._done += size
        self._progress(self._done, self._total)
