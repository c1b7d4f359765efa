"""What the widget shows and does with its customer's current session and memory."""

import secrets
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from memory import events
from memory.customers import update_identity, writing
from memory.errors import Problem
from memory.facts.reading import prominent_facts
from memory.models import Customer, Message, Session
from memory.profiles import profile_of
from memory.transcripts import (
    ask_for_person,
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
        if email:
            update_identity(locked, contact_email=email)
        ask_for_person(session)


def checked_email(email: str | None) -> str:
    try:
        if email := (email or "").strip():
            validate_email(email)
    except ValidationError:
        raise Problem("invalid_text", "That isn't an email address.") from None
    return email


def changes_since(customer: Customer | None, seen: Seen) -> Payload:
    session = _current_session(customer)
    if customer is None or session is None:
        nothing = {"messages": [], "more": False, "replying": False, "needs_person": False}
        return {"session": None, "change": 0, "replace": True, **nothing}
    state = {
        "session": str(session.id),
        "change": session.change,
        "replying": session.replying,
        "needs_person": session.needs_person_since is not None,
    }
    if (
        seen.session == state["session"]
        and seen.change is not None
        and seen.change <= session.change
    ):
        changed = Message.objects.filter(session=session, change__gt=seen.change).defer("receipt")
        rows = list(changed[: PAGE_MESSAGES + 1]) if seen.change < session.change else []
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
    return next(iter(Session.objects.filter(id=customer.widget_session_id)), None)


def shown_message(customer: Customer, message: Message) -> Payload:
    """All that a visitor may see of a message."""
    details = details_of(customer, message)
    return {
        "seq": message.seq,
        "role": message.role,
        "text": text_of(customer, message),
        "created_at": message.created_at.isoformat(),
        "id": details.get("sender_id"),
        "sources": details.get("sources", []),
        "notices": details.get("notices", []),
        "stopped": message.stopped,
        "rating": message.rating or None,
    }
