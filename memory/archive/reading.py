"""From a file or a ZIP to its conversations, one at a time."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

from memory.archive.formats.message_lists import is_message
from memory.archive.formats.parts import Conversation, LeftOut, Tally
from memory.archive.formats.recognising import reader_of, why_unknown
from memory.archive.json_stream import (
    MAX_RECORD_CHARACTERS,
    MAX_RECORD_VALUES,
    Record,
    read_records,
    too_large,
)
from memory.archive.zips import naming_damage, shown_name
from memory.decoding import UnreadableFile
from memory.errors import Problem

_JSON_NAMES = (".json", ".jsonl", ".ndjson")


class _NoConversations(UnreadableFile):
    """Sound JSON, of another kind."""


def read_conversations(
    source: IO[bytes] | zipfile.ZipFile, left_out: Tally, on_read: Callable[[int], None]
) -> Iterator[Conversation]:
    """`on_read` is told the size of each piece. A fault raises `UnreadableFile` with its place."""

    def records(file: IO[bytes]) -> Iterator[Record]:
        def read(size: int) -> bytes:
            piece = file.read(size)
            on_read(len(piece))
            return piece

        return _gathered(read_records(read))

    if not isinstance(source, zipfile.ZipFile):
        source.seek(0)
        yield from _conversations(records(source), left_out, patient=False)
        return
    for entry in sorted(source.infolist(), key=lambda entry: entry.filename):
        if entry.is_dir():
            continue
        with naming(shown_name(entry)), naming_damage(), source.open(entry) as file:
            found = False
            try:
                for conversation in _conversations(records(file), left_out, patient=True):
                    found = True
                    yield conversation
            except UnreadableFile as error:
                # Exports come with pictures, pages, and JSON about the account.
                if found or (_named_json(entry) and not isinstance(error, _NoConversations)):
                    raise
                left_out[LeftOut.OTHER_FILES] += 1
            on_read(entry.file_size - file.tell())


@contextmanager
def naming(filename: str) -> Iterator[None]:
    try:
        yield
    except UnreadableFile as error:
        raise UnreadableFile(f"{filename}: {error}") from None


def _named_json(entry: zipfile.ZipInfo) -> bool:
    # macOS adds a binary twin of each file.
    name = entry.filename.rpartition("/")[2].lower()
    return name.endswith(_JSON_NAMES) and not name.startswith("._")


def _conversations(
    records: Iterable[Record], left_out: Tally, *, patient: bool
) -> Iterator[Conversation]:
    """If `patient`, read past unknown records, to tell a broken file from one of another kind."""
    unknown, known = "", False
    for record in records:
        if read := reader_of(record.value):
            known = True
        elif not unknown:
            unknown = f"{record.place}: {why_unknown(record.value)}"
        if unknown and (known or not patient):
            raise UnreadableFile(unknown)
        if read:
            try:
                yield read(record.value, left_out)
            except (ValueError, Problem) as error:
                raise UnreadableFile(f"{record.place}: {error}") from None
    if unknown:
        raise _NoConversations(unknown)


def _gathered(records: Iterable[Record]) -> Iterator[Record]:
    """Bare messages are one conversation, if they share an array or follow line by line."""
    run: Record | None = None
    for record in records:
        loose = is_message(record.value)
        if run and (not loose or record.item == 1 or bool(record.item) != bool(run.item)):
            yield run
            run = None
        if not loose:
            yield record
        elif run is None:
            run = replace(record, value=[record.value])
        else:
            run.value.append(record.value)
            characters, values = run.characters + record.characters, run.values + record.values
            run = replace(run, characters=characters, values=values)
            if characters > MAX_RECORD_CHARACTERS or values > MAX_RECORD_VALUES:
                raise too_large(run.place)
    if run:
        yield run
