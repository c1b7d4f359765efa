"""A customer's archive: one ZIP that reads without Tsuzuki, a key or a provider.

It is made piece by piece as it is sent, so no plaintext copy exists on the server.
"""

import io
import json
import zipfile
from collections.abc import Generator, Iterator
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils import timezone

from inference.conversation import summary_text
from memory.customers import identity_of, load_customer, recipients_of
from memory.facts.reading import current_facts, open_fact
from memory.inventory import rows_of
from memory.models import Customer, Instructions, Message, Passage, Session, ToolDefinitions
from memory.profiles import profile_of
from memory.summaries import summary_of
from memory.transcripts import line_of, name_of

ARCHIVE_VERSION = 1
_BATCH_ROWS = 200
_PIECE_BYTES = 64 * 1024
# The site's own workings, which a visitor's download leaves out.
_OWNER_SECTIONS = {"instructions", "tool_definitions", "evidence"}

_Record = dict[str, Any]


def archive_filename() -> str:
    """Names nobody: file names end up in logs and browser histories."""
    return f"tsuzuki-export-{timezone.now():%Y-%m-%d}.zip"


def export_customer(
    customer_id: UUID, *, for_visitor: bool = False
) -> Generator[bytes, None, None]:
    """Stops with `CustomerGone` if the customer is erased meanwhile."""
    files = {
        "customer.json": _json(customer_id, for_visitor),
        "conversations.html": _page(customer_id),
    }
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, pieces in files.items():
            entry = zipfile.ZipInfo(name, timezone.now().timetuple()[:6])
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as file:
                for piece in pieces:
                    file.write(piece.encode())
                    if len(pipe.waiting) >= _PIECE_BYTES:
                        yield pipe.drain()
    yield pipe.drain()


def _json(customer_id: UUID, for_visitor: bool) -> Iterator[str]:
    customer = load_customer(customer_id)
    head = {
        "format": "tsuzuki-archive",
        "version": ARCHIVE_VERSION,
        "exported_at": timezone.now(),
        "site": customer.site.name,
        "customer": {
            **identity_of(customer),
            "created_at": customer.created_at,
            "memory_on": customer.memory_on,
            "profile": customer.profile_id,
            "recipients": recipients_of(customer),
        },
    }
    yield _dumps(head).removesuffix("}")
    for section, records in _sections(customer_id):
        if for_visitor and section in _OWNER_SECTIONS:
            continue
        yield f',\n"{section}": ['
        for position, record in enumerate(records):
            if for_visitor and section == "messages":
                _hide_causes(record)
            yield ("," if position else "") + "\n  " + _dumps(record)
        yield "\n]"
    yield "}\n"


def _sections(customer_id: UUID) -> Iterator[tuple[str, Iterator[_Record]]]:
    """The customer's tables, then the rows of the site that their receipts refer to."""
    cited: set[str] = set()

    def records(rows: QuerySet[Any]) -> Iterator[_Record]:
        for customer, row in _batched(customer_id, rows.order_by(*rows.model.archive_order)):
            record = {"id": row.id, "created_at": row.created_at, **row.exported(customer.keyring)}
            if receipt := record.get("receipt"):
                cited.update(receipt["passages"], receipt["found_passages"])
                cited.update([receipt["instructions"], receipt["tool_definitions"]])
            yield record

    def referred_to(rows: QuerySet[Any], *fields: str) -> Iterator[_Record]:
        ids = iter(sorted(cited))
        while batch := list(islice(ids, _BATCH_ROWS)):
            yield from list(rows.filter(id__in=batch).values("id", "created_at", *fields))

    for rows in rows_of(customer_id):
        # Staff wrote their notes for each other.
        if rows.model.archive_section not in (None, "notes"):
            yield rows.model.archive_section, records(rows)
    yield "instructions", referred_to(Instructions.objects.all(), "version", "text")
    yield "tool_definitions", referred_to(ToolDefinitions.objects.all(), "specs")
    yield "passages", referred_to(Passage.objects.all(), "title", "url", "text")


def _hide_causes(message: _Record) -> None:
    """A provider's error is for staff: it can name the owner's account."""
    message["details"].pop("failure", None)
    if message["receipt"] and message["receipt"]["fallback"]:
        message["receipt"]["fallback"]["cause"] = ""


def _page(customer_id: UUID) -> Iterator[str]:
    customer = load_customer(customer_id)
    facts = [open_fact(customer, fact) for fact in current_facts(customer).order_by("said_at")]
    head = {"identity": identity_of(customer), "profile": profile_of(customer), "facts": facts}
    yield render_to_string("archive/head.html", {"site": customer.site, **head})
    for session in list(Session.objects.filter(customer=customer).order_by("created_at")):
        summary = summary_text(summary_of(customer, session))
        context = {"session": session, "name": name_of(customer, session), "summary": summary}
        yield render_to_string("archive/session.html", context)
        messages = Message.objects.filter(session=session).defer("receipt").order_by("seq")
        for owner, message in _batched(customer_id, messages):
            yield render_to_string("archive/message.html", {"line": line_of(owner, message)})


def _batched(customer_id: UUID, rows: QuerySet[Any]) -> Iterator[tuple[Customer, Any]]:
    """No cursor stays open between pieces, and each batch needs the key to exist still."""
    ids = iter(list(rows.values_list("id", flat=True)))
    while batch := list(islice(ids, _BATCH_ROWS)):
        customer = load_customer(customer_id)
        for row in list(rows.filter(id__in=batch)):
            yield customer, row
    load_customer(customer_id)


def _dumps(value: _Record) -> str:
    def plain(other: datetime | UUID) -> str:
        return other.isoformat() if isinstance(other, datetime) else str(other)

    return json.dumps(value, ensure_ascii=False, default=plain)


class _Pipe(io.RawIOBase):
    """Takes what `zipfile` writes until it is sent on."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def drain(self) -> bytes:
        piece, self.waiting = bytes(self.waiting), bytearray()
        return piece
