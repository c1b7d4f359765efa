"""What staff and visitors do to memory: add, correct, forget, clear, and turn it off."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from uuid import UUID

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from inference.builtin.facts import classify
from inference.builtin.summary import condense, fold
from inference.conversation import Claim
from inference.reconcile import mentions
from inference.sensitive import is_storable, without_secrets
from memory.checks import checked_text
from memory.customers import writing
from memory.errors import Problem
from memory.facts.ledger import Ledger, Origin, origin_of
from memory.facts.reading import current_facts, find_fact, history_of, open_fact
from memory.models import (
    Customer,
    Fact,
    FactSource,
    IndexBlock,
    Message,
    ProfileRevision,
    Session,
)
from memory.profiles import rebuild_profile, revise_profile
from memory.receipts import cites_memory, redact_receipts
from memory.summaries import revise_summary, summary_of
from memory.transcripts import lines_for_engines, save_session, text_of, writing_session

MAX_FACT_CHARACTERS = 500


def add_fact(*, customer_id: UUID, text: str) -> Fact:
    claim = _typed_claim(text)
    with writing(customer_id) as customer:
        if not customer.memory_on:
            raise Problem("conflict", "This customer has turned memory off.")
        ledger = Ledger(customer)
        fact = ledger.add(claim, Origin())
        _save(customer, ledger)
        return fact


def correct_fact(*, customer_id: UUID, fact_id: str, text: str) -> Fact:
    """The wrong fact becomes the history of the right one, which keeps its sources."""
    claim = _typed_claim(text)
    with writing(customer_id) as customer:
        wrong, ledger = find_fact(customer, fact_id), Ledger(customer)
        claim = replace(claim, topic=claim.topic or open_fact(customer, wrong).topic)
        right = ledger.correct(wrong, claim, origin_of(customer, wrong))
        _save(customer, ledger)
        return right


def forget_fact(*, customer_id: UUID, fact_id: str) -> None:
    """Keep a fact and its history out of every later request, whichever layer would carry it."""
    with writing(customer_id) as customer:
        fact, ledger = find_fact(customer, fact_id), Ledger(customer)
        forgotten = [fact, *history_of([fact.id])[fact.id]]
        opened = [open_fact(customer, each) for each in forgotten]
        sources = FactSource.objects.filter(fact__in=forgotten).values_list("message", flat=True)

        def gives_away(text: str) -> bool:
            return any(mentions(each, text) for each in opened)

        siblings = current_facts(customer).filter(factsource__message__in=sources)
        forgotten += [each for each in siblings if gives_away(open_fact(customer, each).text)]
        for each in forgotten:
            ledger.withdraw(each, Fact.State.FORGOTTEN)
        withheld = _withhold_messages(customer, set(sources), gives_away)
        for session in Session.objects.filter(customer=customer).exclude(summary_id=None):
            _refold(customer, session, withheld[session.id], gives_away)
        _save(customer, ledger)


def set_memory(*, customer_id: UUID, on: bool) -> None:
    """Off deletes the facts and the profile. On again, only what is said from then on counts."""
    with writing(customer_id) as customer:
        switch_memory(customer, on=on)


def switch_memory(customer: Customer, *, on: bool) -> None:
    """Call with the customer's row locked."""
    if customer.memory_on == on:
        return
    for table in (FactSource, Fact, IndexBlock, ProfileRevision):
        table.objects.filter(customer=customer).delete()
    Session.objects.filter(customer=customer).update(derived_seq=F("last_seq"))
    redact_receipts(customer, cites_memory)
    customer.memory_on, customer.profile_id, customer.profile_due_at = on, None, None
    customer.memory_switched_at = timezone.now()
    customer.memory_version += 1
    customer.save()


def clear_profile(*, customer_id: UUID) -> None:
    """It is written again when the facts next change."""
    with writing(customer_id) as customer:
        revise_profile(customer, "")
        customer.memory_version += 1
        customer.profile_due_at = None
        customer.save(update_fields=["memory_version", "profile_due_at"])


def clear_summary(*, session_id: UUID) -> None:
    """The cursor stays, so what was folded is in no later request."""
    with writing_session(session_id) as (customer, session):
        revise_summary(customer, session, ())
        save_session(session)


def checked_fact(text: str) -> str:
    text = " ".join(checked_text(text, "The fact", MAX_FACT_CHARACTERS).split())
    if not is_storable(text):
        raise Problem("invalid_text", "A fact can't hold a secret, or an instruction to the agent.")
    return text


def _typed_claim(text: str) -> Claim:
    text = checked_fact(text)
    return Claim(text, 0, timezone.now(), *classify(text))


def _save(customer: Customer, ledger: Ledger) -> None:
    ledger.save(customer)
    rebuild_profile(customer)


def _withhold_messages(
    customer: Customer, sources: set[UUID], gives_away: Callable[[str], bool]
) -> dict[UUID, set[int]]:
    """The sources, the replies to them, and whatever else repeats them, by session and seq."""
    withheld: dict[UUID, set[int]] = defaultdict(set)
    messages = Message.objects.filter(customer=customer, withheld=False).defer("receipt")
    for message in messages.order_by("session", "seq").iterator():
        seqs = withheld[message.session_id]
        if (
            message.id in sources
            or message.reply_to in seqs
            or gives_away(text_of(customer, message))
        ):
            seqs.add(message.seq)
    for session_id, seqs in withheld.items():
        Message.objects.filter(session=session_id, seq__in=seqs).update(withheld=True)
    return withheld


def _refold(
    customer: Customer, session: Session, withheld: set[int], gives_away: Callable[[str], bool]
) -> None:
    """Write each affected entry again from its surviving sources, in its old place."""
    summary, cap = summary_of(customer, session), settings.SUMMARY_TOKENS
    entries = []
    for entry in summary:
        if withheld.isdisjoint(entry.sources) and not gives_away(entry.text):
            entries.append(entry)
            continue
        sources = Message.objects.filter(session=session, seq__in=entry.sources).order_by("seq")
        entries += fold((), without_secrets(lines_for_engines(customer, sources)), cap)
    if tuple(entries) != summary:
        revise_summary(customer, session, condense(tuple(entries), cap))
        session.save(update_fields=["summary_id"])
