"""What staff do to a session: take it over, reply, hand it back, assign and resolve it."""

from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from memory import events
from memory.checks import checked_text
from memory.customers import writing
from memory.errors import CustomerGone, Unreadable
from memory.models import Message, Session
from memory.transcripts import Details, as_stored, next_message, save_session, writing_session
from memory.upkeep import schedule_upkeep

IDLE_TAKEOVER = timedelta(minutes=15)
EMAIL_UNREAD_AFTER = timedelta(minutes=3)
TYPING_FOR = timedelta(seconds=8)


def ask_for_person(session: Session) -> None:
    """Put the session in the queue, where the agent still answers. Call while `writing`."""
    if not (session.needs_person_since or session.taken_by):
        session.needs_person_since = session.alert_due_at = timezone.now()
        session.handed_over, session.resolved_at = True, None
        events.hint("notify", session.id)
    save_session(session)


def take_over(*, session_id: UUID, member_id: UUID) -> None:
    with writing_session(session_id) as (_, session):
        _take(session, member_id)
        save_session(session)


def reply_as_staff(*, session_id: UUID, member_id: UUID, author: str, text: str) -> Message:
    """Replying takes the session over. `author` is the name that the visitor sees."""
    checked_text(text)
    with writing_session(session_id) as (customer, session):
        waited = _waited(session)
        _take(session, member_id)
        text = as_stored(customer.site, text)
        details = Details(author=author) if author else None
        message = next_message(customer, session, role="staff", text=text, details=details)
        message.wait_milliseconds, session.reply_owed_since = waited, None
        message.save(force_insert=True)
        session.staff_read_seq, session.typing_by, session.typing_until = message.seq, None, None
        # Other channels deliver their own messages.
        if session.channel == "widget":
            session.email_due_at = session.email_due_at or timezone.now() + EMAIL_UNREAD_AFTER
        schedule_upkeep(session)
        save_session(session)
        return message


def hand_back(*, session_id: UUID) -> None:
    with writing_session(session_id) as (_, session):
        _release(session)
        save_session(session)


def assign(*, session_id: UUID, member_id: UUID | None) -> None:
    with writing_session(session_id) as (_, session):
        session.assignee_id = member_id
        save_session(session)


def set_resolved(*, session_id: UUID, resolved: bool) -> None:
    """Resolving hands the session back. The visitor's next message reopens it."""
    with writing_session(session_id) as (_, session):
        session.resolved_at = timezone.now() if resolved else None
        if resolved:
            _release(session)
            session.unanswered = session.rated_down = False
        save_session(session)


def set_blocked(*, customer_id: UUID, blocked: bool) -> None:
    """A blocked customer can't write, but can still read, download and erase."""
    with writing(customer_id) as customer:
        customer.blocked = blocked
        customer.save(update_fields=["blocked"])


def mark_read_by_staff(session: Session) -> None:
    if session.staff_read_seq < session.last_seq:
        with writing_session(session.id) as (_, locked):
            locked.staff_read_seq = max(locked.staff_read_seq, session.last_seq)
            locked.save(update_fields=["staff_read_seq"])


def note_typing(*, session_id: UUID, member_id: UUID) -> None:
    """Warns colleagues, and keeps the member's own takeover from going idle."""
    with writing_session(session_id) as (_, session):
        session.typing_by, session.typing_until = member_id, timezone.now() + TYPING_FOR
        if session.taken_by == member_id:
            session.taken_until = timezone.now() + IDLE_TAKEOVER
        session.save(update_fields=["typing_by", "typing_until", "taken_until"])


def requeue_idle_takeovers() -> None:
    idle = Session.objects.filter(taken_until__lte=timezone.now())
    for session_id in list(idle.values_list("id", flat=True)[:100]):
        with suppress(CustomerGone, Unreadable), writing_session(session_id) as (_, session):
            if session.taken_until and session.taken_until <= timezone.now():
                _release(session)
                ask_for_person(session)


def _take(session: Session, member_id: UUID) -> None:
    session.taken_by = session.assignee_id = member_id
    session.taken_until, session.handed_over = timezone.now() + IDLE_TAKEOVER, True
    session.reply_owed_since = session.reply_owed_since or session.needs_person_since
    session.needs_person_since = session.alert_due_at = session.resolved_at = None
    if session.lease:
        # Without its lease, a reply that is under way is never stored.
        session.lease = session.lease_until = None
        schedule_upkeep(session)


def _release(session: Session) -> None:
    session.taken_by = session.taken_until = session.reply_owed_since = None
    session.needs_person_since = session.alert_due_at = None


def _waited(session: Session) -> int | None:
    """Since the visitor asked for a person, or else since their message that is still open."""
    since = session.needs_person_since or session.reply_owed_since
    if since is None and session.last_visitor_seq == session.last_seq:
        since = session.updated_at
    # Another machine's clock may be ahead of this one's.
    return max(0, round((timezone.now() - since).total_seconds() * 1000)) if since else None
