"""What the widget shows and does with its customer's current session and memory."""

import secrets
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from chat.handover.availability import availability
from chat.handover.sessions import ask_for_person
from chat.turn.accepting import refuse_if_blocked
from memory import events
from memory.customers import update_identity, writing
from memory.errors import Problem
from memory.facts.reading import prominent_facts
from memory.models import Customer, Message, Session
from memory.profiles import profile_of
from memory.queries import rows_by, select
from memory.transcripts import (
    details_of,
    find_or_create_session,
    text_of,
    writing_session,
)

PAGE_MESSAGES = 50
_SHOWN_FACTS = 1000

Payload = dict[str, Any]


@dataclass(frozen=True)
class Seen:
    """How far a client has got."""

    session: str | None = None
    change: int | None = None


def session_to_write_in(customer: Customer) -> UUID:
    if customer.widget_session_id:
        return customer.widget_session_id
    with writing(customer.id) as locked:
        if not locked.widget_session_id:
            name = f"widget-{secrets.token_hex(6)}"
            locked.widget_session_id = find_or_create_session(locked, name, "widget").id
            locked.save(update_fields=["widget_session_id"])
        return locked.widget_session_id


def start_new_conversation(customer: Customer) -> None:
    """The new session is made by its first message."""
    with writing(customer.id) as locked:
        locked.widget_session_id = None
        locked.save(update_fields=["widget_session_id"])
        events.announce(locked.id, "session")


def request_person(customer: Customer, email: str) -> None:
    with writing_session(session_to_write_in(customer)) as (locked, session):
        refuse_if_blocked(locked)
        if email:
            update_identity(locked, contact_email=email)
        ask_for_person(session)


def mark_read(customer: Customer, seq: int) -> None:
    """So that a staff reply which was seen here isn't emailed too."""
    if customer.widget_session_id:
        with writing_session(customer.widget_session_id) as (_, session):
            session.visitor_read_seq = max(session.visitor_read_seq, min(seq, session.last_seq))
            session.save(update_fields=["visitor_read_seq"])


def checked_email(given: str | None) -> str:
    email = (given or "").strip()
    try:
        if email:
            validate_email(email)
    except ValidationError:
        raise Problem("invalid_text", "That isn't an email address.") from None
    return email


def changes_since(customer: Customer | None, seen: Seen) -> Payload:
    session = _current_session(customer)
    if customer is None or session is None:
        idle = {"replying": False, "needs_person": False, "with_person": False, "staff": None}
        return {"session": None, "change": 0, "replace": True, **idle, **page_before(None, 0)}
    state = {
        "session": str(session.id),
        "change": session.change,
        "replying": session.replying,
        "needs_person": session.needs_person_since is not None,
        "with_person": session.taken_by is not None,
        "staff": availability(customer.site) if session.needs_person_since else None,
    }
    if (
        seen.session == state["session"]
        and seen.change is not None
        and seen.change <= session.change
    ):
        changed = f"session_id = %s AND change > %s LIMIT {PAGE_MESSAGES + 1}"
        rows = select(Message, changed, session.id, seen.change, without=("receipt",))
        if len(rows) <= PAGE_MESSAGES:
            messages = [
                shown_message(customer, row) for row in sorted(rows, key=lambda row: row.seq)
            ]
            return {**state, "replace": False, "messages": messages, "more": False}
    return {**state, "replace": True, **page_before(customer, session.last_seq + 1)}


def page_before(customer: Customer | None, seq: int) -> Payload:
    if customer is None or customer.widget_session_id is None:
        return {"messages": [], "more": False}
    earlier = Message.objects.filter(session=customer.widget_session_id, seq__lt=seq)
    rows = list(earlier.defer("receipt").order_by("-seq")[: PAGE_MESSAGES + 1])
    messages = [shown_message(customer, row) for row in reversed(rows[:PAGE_MESSAGES])]
    return {"messages": messages, "more": len(rows) > PAGE_MESSAGES}


def remembered(customer: Customer | None) -> Payload:
    if customer is None:
        return {"on": True, "profile": "", "facts": []}
    facts = [
        {"id": fact.id, "text": fact.text, "said_on": fact.said_at.date().isoformat()}
        for fact in prominent_facts(customer, _SHOWN_FACTS)
    ]
    return {"on": customer.memory_on, "profile": profile_of(customer), "facts": facts}


def _current_session(customer: Customer | None) -> Session | None:
    if customer is None or customer.widget_session_id is None:
        return None
    return next(iter(rows_by(Session, ("id",), [customer.widget_session_id])), None)


def shown_message(customer: Customer, message: Message) -> Payload:
    """All that a visitor may see of a message."""
    details = details_of(customer, message)
    return {
        "seq": message.seq,
        "role": message.role,
        "text": text_of(customer, message),
        "created_at": message.created_at.isoformat(),
        "id": details.get("sender_id"),
        "author": details.get("author"),
        "sources": details.get("sources", []),
        "notices": details.get("notices", []),
        "stopped": message.stopped,
        "deleted": message.deleted,
        "rating": message.rating or None,
    }
