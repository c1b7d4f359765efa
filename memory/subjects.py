"""Finding everyone whom an access or erasure request concerns, from a list of ids and emails."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from memory.customers import living_customers
from memory.decoding import UnreadableFile, decode_text
from memory.errors import Problem
from memory.search.customers import MatchedBy, find_customers, identities
from memory.search.query import searchable
from memory.search.raw import Opener, as_uuid

MAX_ENTRIES = 10_000
# Each typed address takes a search of all transcripts, so only a short list gets them.
MAX_ENTRIES_FOR_TYPED = 20
_COLUMN = re.compile(
    r"(customer|external|user)?[ _-]?(id|e-?mail([ _]address)?)|customer|メール(アドレス)?|顧客id"
)


@dataclass(frozen=True)
class Subject:
    customer_id: UUID
    site_id: UUID
    entry: str = field(repr=False)
    by: MatchedBy

    @property
    def verified(self) -> bool:
        """The site vouches for it. Anyone can leave or type someone else's address."""
        return self.by in ("external_id", "email")


@dataclass
class Findings:
    subjects: list[Subject]
    not_found: list[str]
    # Customers of whom something couldn't be opened, and who so might be missed.
    unreadable: int
    typed_searched: bool


def find_subjects(site_ids: Iterable[UUID], entries: Sequence[str]) -> Findings:
    """An entry is the whole of the site's id for a customer, the console's, or an email."""
    entries = list(dict.fromkeys(filter(None, map(str.strip, entries))))
    if len(entries) > MAX_ENTRIES:
        raise Problem(
            "too_long", f"The list has {len(entries):,} entries; the limit is {MAX_ENTRIES:,}."
        )
    typed, opener = len(entries) <= MAX_ENTRIES_FOR_TYPED, Opener()
    found: list[Subject] = []
    for site_id in site_ids:
        found += _by_identity(site_id, entries, opener)
        found += _by_console_id(site_id, entries)
        found += _by_typed_address(site_id, entries if typed else [])
    best: dict[UUID, Subject] = {}
    for subject in sorted(found, key=lambda subject: not subject.verified):
        best.setdefault(subject.customer_id, subject)
    matched = {subject.entry for subject in found}
    not_found = [entry for entry in entries if entry not in matched]
    return Findings(list(best.values()), not_found, len(opener.unreadable()), typed)


def read_entries(filename: str, data: bytes) -> list[str]:
    """One a line, or a table with a column headed "id" or "email"."""
    text = re.sub(r"\Asep=.\n", "", decode_text(data))
    try:
        tables = [list(csv.reader(io.StringIO(text), delimiter=each)) for each in ",;\t"]
    except csv.Error as error:
        raise UnreadableFile(f"{filename} can't be read as a list: {error}.") from None
    rows = max(tables, key=lambda table: sum(map(len, table)))
    for at, row in enumerate(rows[:10]):
        if columns := [
            n for n, cell in enumerate(row) if _COLUMN.fullmatch(searchable(cell).strip())
        ]:
            return [cell for each in rows[at + 1 :] for n, cell in enumerate(each) if n in columns]
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    if any(len(row) > 1 for row in filled):
        # A guess could erase whoever's id happens to equal a cell of another column.
        raise UnreadableFile(f'{filename} has several columns, and none is headed "id" or "email".')
    return [cell for row in filled for cell in row]


def _by_identity(site_id: UUID, entries: list[str], opener: Opener) -> Iterator[Subject]:
    exact, addresses = set(entries), defaultdict(list)
    for entry in entries:
        if "@" in searchable(entry):
            addresses[searchable(entry)].append(entry)
    fields: tuple[MatchedBy, ...] = ("external_id", "email", "contact_email")
    for customer_id, identity in identities(site_id, opener):
        for by in fields:
            value = identity.get(by, "")
            # An id is matched as it is, since "Ab" and "ab" may be two people. An address isn't.
            same = [value] if by == "external_id" and value in exact else []
            for entry in same + addresses.get(searchable(value), []):
                yield Subject(as_uuid(customer_id), site_id, entry, by)


def _by_console_id(site_id: UUID, entries: list[str]) -> Iterator[Subject]:
    for entry in entries:
        if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", entry) and (
            living_customers().filter(site=site_id, id=entry).exists()
        ):
            yield Subject(UUID(entry), site_id, entry, "external_id")


def _by_typed_address(site_id: UUID, entries: list[str]) -> Iterator[Subject]:
    for entry in entries:
        if "@" in searchable(entry):
            for match in find_customers(site_id, entry).matches:
                if match.by == "typed":
                    yield Subject(match.customer_id, site_id, entry, "typed")
