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
from memory.models import Message
from memory.search.customers import MatchedBy, identities
from memory.search.messages import search_messages
from memory.search.query import MAX_QUERY_CHARACTERS, Query, searchable
from memory.search.raw import Opener, as_uuid

MAX_ENTRIES = 10_000
# Each typed address takes a search of all transcripts, so only a short list gets them.
MAX_ENTRIES_FOR_TYPED = 20
_BATCH = 500
_COLUMN = re.compile(
    r"(customer|external|user|member|顧客|会員|ユーザー?)?[ _-]?"
    r"(id|e-?mail([ _]?address)?|e?メール(アドレス)?)|customer"
)
# Also as a mail program copies it: with a name before it, or as a link.
_ADDRESS = re.compile(r"(?:[^<>]*<)?(?:mailto:)?([^\s<>@,;]+@[^\s<>@,;]*[^\s<>@,;.])>?[.,;]?")
_CONSOLE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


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
        found += _by_typed_address(site_id, entries if typed else [], opener)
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
            cells = (cell for each in rows[at + 1 :] for n, cell in enumerate(each) if n in columns)
            return list(filter(None, map(str.strip, cells)))
    filled = [list(filter(None, map(str.strip, row))) for row in rows]
    if any(len(row) > 1 and not all(map(_address_in, row)) for row in filled):
        # A guess could erase whoever's id happens to equal a cell of another column.
        raise UnreadableFile(f'{filename} has several columns, and none is headed "id" or "email".')
    return [cell for row in filled for cell in row]


def _by_identity(site_id: UUID, entries: list[str], opener: Opener) -> Iterator[Subject]:
    exact, addresses = set(entries), defaultdict(list)
    for entry in entries:
        if address := _address_in(entry):
            addresses[address].append(entry)
    fields: tuple[MatchedBy, ...] = ("external_id", "email", "contact_email")
    for customer_id, identity in identities(site_id, opener):
        for by in fields:
            value = identity.get(by, "")
            # An id is matched as it is, since "Ab" and "ab" may be two people. An address isn't.
            same = [value] if by == "external_id" and value in exact else []
            for entry in same + addresses.get(searchable(value).strip(), []):
                yield Subject(as_uuid(customer_id), site_id, entry, by)


def _by_console_id(site_id: UUID, entries: list[str]) -> Iterator[Subject]:
    ids = list(filter(_CONSOLE_ID.fullmatch, entries))
    for at in range(0, len(ids), _BATCH):
        customers = living_customers().filter(site=site_id, id__in=ids[at : at + _BATCH])
        for customer_id in customers.values_list("id", flat=True):
            yield Subject(customer_id, site_id, str(customer_id), "external_id")


def _by_typed_address(site_id: UUID, entries: list[str], opener: Opener) -> Iterator[Subject]:
    for entry in entries:
        if (address := _address_in(entry)) and (query := Query(address)).address:
            for hit in search_messages(site_id, query, opener=opener).hits:
                if hit.role == Message.Role.VISITOR:
                    yield Subject(hit.customer_id, site_id, entry, "typed")


def _address_in(entry: str) -> str | None:
    folded = searchable(entry).strip()
    found = _ADDRESS.fullmatch(folded) if len(folded) <= MAX_QUERY_CHARACTERS else None
    return found[1] if found else None
