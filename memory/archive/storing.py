"""Storing conversations that were held elsewhere, so that no message is stored twice.

A message is known by a key, whose keyed hash is on its row. Where the file gives ids, the key is
the id. Otherwise it stands for the message and all before it, and starts with the conversation's
origin: what the conversation held when it was first imported.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from uuid import UUID

from django.utils import timezone

from memory.archive.counts import ImportCounts
from memory.archive.formats.parts import Conversation, Said
from memory.customers import load_customer, writing
from memory.errors import NotFound
from memory.models import Customer, Message, Note, Session, Site
from memory.transcripts import (
    Details,
    as_stored,
    find_or_create_session,
    find_session,
    next_message,
    save_session,
)

# Each batch is one transaction, short enough not to hold up turns.
_BATCH_MESSAGES = 200


class Storing:
    """One file's way into one customer. In a dry run there may be no such customer yet."""

    def __init__(
        self, site: Site, customer_id: UUID | None, *, dry_run: bool, use_model: bool
    ) -> None:
        self.counts = ImportCounts()
        self._site, self._customer_id = site, customer_id
        self._dry_run, self._use_model = dry_run, use_model
        # Hashes, since these grow with the file.
        self._touched: set[int] = set()
        self._tried: set[int] = set()
        self._origins = Counter[int]()

    def add(self, conversation: Conversation) -> None:
        customer = load_customer(self._customer_id) if self._customer_id else None
        session = _session_named(customer, conversation.name)
        name, keys = self._identify(customer, session, conversation)
        session = session if conversation.name else _session_named(customer, name)
        fresh = list(range(len(keys)))
        notes = conversation.notes
        if customer and session:
            stored = _stored_digests(session)
            fresh = [
                at for at in fresh if customer.keyring.digest("import", keys[at]) not in stored
            ]
            notes = self._new_notes(customer, session, notes)
        messages, noted = len(fresh), len(notes)
        # The dry run can't see in the database that the file held this very conversation before.
        if self._dry_run:
            whole = hash((name, *keys, *conversation.notes))
            messages, noted = (0, 0) if whole in self._tried else (messages, noted)
            self._tried.add(whole)
        if customer and not self._dry_run:
            times = _times(conversation)
            rows = ((keys[at], conversation.messages[at], times[at + 1]) for at in fresh)
            messages = 0
            while batch := list(islice(rows, _BATCH_MESSAGES)):
                messages += self._store(customer.id, name, conversation, times[0], batch)
            noted = self._store_notes(customer.id, name, times[0], notes) if notes else 0
        self.counts.messages += messages
        self.counts.already_imported += len(keys) - messages
        self.counts.notes += noted
        if messages or noted:
            self._touched.add(hash(name))
            self.counts.customers, self.counts.sessions = 1, len(self._touched)

    def _identify(
        self, customer: Customer | None, session: Session | None, conversation: Conversation
    ) -> tuple[str, list[str]]:
        """The session's name, and a key for each message."""
        ids = [said.id for said in conversation.messages]
        if conversation.name and all(ids) and len(set(ids)) == len(ids):
            return conversation.name, [f"id/{each}" for each in ids]
        chain = list(_chain(conversation))
        # Numbered, since a file may hold the same words twice, as two conversations.
        origins = [f"{link:016x}-{self._origins[link] + 1}" for link in chain]
        known = _known_origins(customer, session, conversation, origins, chain[0])
        at = max(known, default=len(chain) - 1)
        self._origins[chain[at]] += 1
        keys = [f"{origins[at]}/{link}" for link in chain[: len(ids)]]
        return conversation.name or f"import-{origins[at]}", keys

    def _store(
        self,
        customer_id: UUID,
        name: str,
        conversation: Conversation,
        started: datetime,
        batch: list[tuple[str, Said, datetime]],
    ) -> int:
        # Outside the lock, since long messages take a while.
        texts = [as_stored(self._site, said.text) for _, said, _ in batch]
        with writing(customer_id) as customer:
            session = _session_for(customer, name, started)
            digests = [customer.keyring.digest("import", key) for key, _, _ in batch]
            # Asked again under the lock, since the same file may be coming in twice at once.
            same = Message.objects.filter(session=session, sender_id_digest__in=digests)
            present = set(
                same.values_list("sender_id_digest", flat=True) if session.last_seq else ()
            )
            rows = []
            for (_, said, time), text, digest in zip(batch, texts, digests, strict=True):
                if digest not in present:
                    details = Details(author=said.author) if said.author else None
                    row = next_message(
                        customer,
                        session,
                        role=said.role,
                        text=text,
                        details=details,
                        created_at=time,
                    )
                    row.sender_id_digest = digest
                    rows.append(row)
            if rows:
                Message.objects.bulk_create(rows)
                session.do_not_remember |= conversation.do_not_remember
                if not self._use_model:
                    session.builtin_seq = session.last_seq
                now = timezone.now()
                session.upkeep_due_at = min(session.upkeep_due_at or now, now)
                save_session(session)
            return len(rows)

    def _store_notes(
        self, customer_id: UUID, name: str, started: datetime, notes: list[Said]
    ) -> int:
        with writing(customer_id) as customer:
            session = _session_for(customer, name, started)
            notes = self._new_notes(customer, session, notes)
            for said in notes:
                time = said.created_at or session.created_at
                note = Note(customer=customer, session=session, author=said.author, created_at=time)
                customer.keyring.seal(note, "text", as_stored(self._site, said.text))
                note.save(force_insert=True)
            save_session(session)
            return len(notes)

    def _new_notes(self, customer: Customer, session: Session, notes: list[Said]) -> list[Said]:
        rows = Note.objects.filter(session=session) if notes else ()
        stored = {(row.created_at, customer.keyring.open(row, "text")) for row in rows}
        return [
            said
            for said in notes
            if (said.created_at or session.created_at, as_stored(self._site, said.text))
            not in stored
        ]


def _chain(conversation: Conversation) -> Iterator[int]:
    """For each message, a hash of the conversation as far as that."""
    so_far = hashlib.blake2b(conversation.name.encode(), digest_size=8)
    for said in conversation.messages or conversation.notes:
        so_far.update(json.dumps([said.role, said.text, str(said.created_at)]).encode())
        yield int.from_bytes(so_far.digest())


def _known_origins(
    customer: Customer | None,
    session: Session | None,
    conversation: Conversation,
    origins: list[str],
    first_link: int,
) -> Iterator[int]:
    """The places in `origins` of those that an earlier import stored."""
    if customer and session:
        stored = _stored_digests(session)
        for at, origin in enumerate(origins):
            if customer.keyring.digest("import", f"{origin}/{first_link}") in stored:
                yield at
    elif customer and not conversation.name:
        names = (customer.keyring.digest("session", f"import-{origin}") for origin in origins)
        numbered = enumerate(names)
        while places := {name: at for at, name in islice(numbered, _BATCH_MESSAGES)}:
            found = Session.objects.filter(customer=customer, name_digest__in=places)
            yield from (places[name] for name in found.values_list("name_digest", flat=True))


def _stored_digests(session: Session) -> set[str]:
    return set(Message.objects.filter(session=session).values_list("sender_id_digest", flat=True))


def _session_named(customer: Customer | None, name: str) -> Session | None:
    with suppress(NotFound):
        return find_session(customer, name) if customer and name else None
    return None


def _session_for(customer: Customer, name: str, started: datetime) -> Session:
    times = {"created_at": started, "updated_at": started, "resolved_at": timezone.now()}
    return find_or_create_session(customer, name, "import", **times)


def _times(conversation: Conversation) -> list[datetime]:
    """When it started, and then each message's time. One without takes that of the one before."""
    given = [said.created_at for said in conversation.messages]
    others = [conversation.created_at, *given, *(said.created_at for said in conversation.notes)]
    times = [next(filter(None, [*given[:1], *others]), timezone.now())]
    for time in given:
        times.append(time or times[-1])
    return times
