"""Deleting part of a customer's data.

Their key stays, so unlike an erasure this reaches no backup. It is one transaction: the messages
go, then the facts drawn from them, the replies that quoted them, and every revision and receipt
that held any of those.
"""

from collections import Counter
from uuid import UUID

from django.db.models import QuerySet

from memory import audit, events
from memory.deletion import derived
from memory.deletion.traces import Traces
from memory.errors import NotFound
from memory.inventory import rows_of
from memory.keys.logs import flush_log
from memory.models import Customer, Message, Session
from memory.search.indexing import drop_index
from memory.transcripts import find_message, save_session, writing_session
from memory.upkeep import schedule_upkeep

DELETED = "[This message was deleted.]"
QUOTED_DELETED = "[This message was deleted, because it quoted one that was.]"


def delete_message(*, session_id: UUID, seq: int, by: str) -> dict[str, int]:
    """Its row stays as a marker, so that the seqs around it keep their meaning."""
    with writing_session(session_id) as (customer, session):
        message = find_message(session, seq)
        if message.deleted:
            raise NotFound("message")
        removed = _delete(customer, Message.objects.filter(id=message.id))
        _record(customer, session, by, "message")
    flush_log("default")
    return removed


def delete_session(*, session_id: UUID, by: str) -> dict[str, int]:
    with writing_session(session_id) as (customer, session):
        removed = _delete(customer, Message.objects.filter(session=session), leaving=session)
        for rows in sorted(rows_of(customer.id), key=lambda rows: rows.model is Message):
            fields = {field.name for field in rows.model._meta.fields}
            if "session" in fields:
                rows.filter(session=session).delete()
            elif "message" in fields:
                rows.filter(message__session=session).delete()
        _record(customer, session, by, "session")
        Customer.objects.filter(widget_session_id=session.id, id=customer.id).update(
            widget_session_id=None
        )
        session.delete()
        events.announce(customer.id, "session")
    flush_log("default")
    return removed


def _delete(
    customer: Customer, messages: QuerySet[Message], leaving: Session | None = None
) -> dict[str, int]:
    """`leaving` is a session that is about to go whole, and so needs no mending."""
    traces = Traces(customer, messages)
    sessions = Session.objects.filter(customer=customer)
    sessions = sessions.exclude(id=leaving.id) if leaving else sessions
    removed = Counter(messages=len(traces.messages))

    facts = derived.delete_facts(customer, traces)
    quoting = traces.find_quoting(sessions)
    touched = {message.session_id for message in [*traces.messages, *quoting]}
    # Taken first, so that each session is saved once, with the change that its markers carry.
    mended = {session.id: session for session in sessions}
    for marker, rows in ((DELETED, traces.messages), (QUOTED_DELETED, quoting)):
        for message in rows:
            if message.session_id in mended:
                _mark(customer, mended[message.session_id], message, marker)
    traces.add_gone(quoting)

    derived.mend_facts(customer, traces)
    profiles = derived.delete_profiles(customer, traces)
    summaries = derived.refold_summaries(customer, traces, sessions)
    removed.update(
        quoting_messages=len(quoting),
        facts=len(facts),
        profiles=len(profiles),
        summaries=len(summaries),
        evidence=derived.delete_evidence(customer, traces),
        notes=derived.delete_notes(customer, traces),
        receipts=derived.redact(customer, traces, {*facts, *profiles, *summaries}),
    )
    for session in mended.values():
        # A turn under way was given what is now deleted, and might quote it.
        if session.id in touched or session.lease:
            session.lease = session.lease_until = None
            schedule_upkeep(session)
            save_session(session)
    drop_index(sessions.filter(id__in=touched))
    return dict(removed)


def _mark(customer: Customer, session: Session, message: Message, marker: str) -> None:
    customer.keyring.seal(message, "text", marker)
    message.details = message.comment = None
    message.deleted = message.withheld = True
    message.change = session.change + 1
    message.save(update_fields=["text", "details", "comment", "deleted", "withheld", "change"])


def _record(customer: Customer, session: Session, by: str, what: str) -> None:
    audit.record(
        customer.site_id, by, "erased", what, customer_id=customer.id, session_id=session.id
    )
