"""Taking deleted messages out of each layer that was derived from them, in every revision."""

import json
from collections import defaultdict
from dataclasses import asdict
from functools import cache
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from inference.builtin.facts import derive_claims
from inference.builtin.summary import condense, fold
from inference.conversation import Summary, SummaryEntry
from inference.sensitive import without_secrets
from memory.deletion.traces import Traces
from memory.engines import embedder
from memory.facts.ledger import Ledger, Origin
from memory.facts.reading import open_fact
from memory.models import (
    Customer,
    Evidence,
    Fact,
    FactSource,
    Message,
    Note,
    ProfileRevision,
    Session,
    SummaryRevision,
)
from memory.profiles import rebuild_profile
from memory.receipts import Receipt, receipt_of
from memory.summaries import read_revision
from memory.transcripts import lines_for_engines, text_of


def delete_facts(customer: Customer, traces: Traces) -> list[str]:
    """Those with no source left, and those that hold something only the deleted ones said."""
    sources, affected = defaultdict(list), set()
    for source in FactSource.objects.filter(customer=customer).order_by("created_at"):
        if source.message_id in traces.gone_ids:
            affected.add(source.fact_id)
            source.delete()
        else:
            sources[source.fact_id].append(source.message_id)

    facts = {fact.id: fact for fact in Fact.objects.filter(customer=customer)}
    doomed, still_said = [], []
    for fact in (facts[fact_id] for fact_id in affected):
        survivors = list(Message.objects.filter(id__in=sources[fact.id][:20]))
        said = "\n".join(text_of(customer, message) for message in survivors)
        if not survivors or traces.quoted_in(open_fact(customer, fact).text, apart_from=said):
            doomed.append(fact)
            still_said += survivors if fact.state == Fact.State.CURRENT else []
    traces.add_facts(doomed)

    ledger, doomed_ids = Ledger(customer), {fact.id for fact in doomed}
    orphans = _relink(facts, doomed_ids)
    for fact in doomed:
        ledger.withdraw(fact, Fact.State.FORGOTTEN)
    # What they superseded stands again, as if they had never been said.
    for fact in orphans:
        fact.state = Fact.State.CURRENT
        ledger.take_over(fact)
    for message in still_said:
        for claim in derive_claims(
            without_secrets(lines_for_engines(customer, [message])), None, embedder()
        ):
            ledger.take(claim, Origin([message.id], str(message.session_id)))
    ledger.save(customer)
    for fact_id in doomed_ids:
        FactSource.objects.filter(fact=fact_id).delete()
        Fact.objects.filter(id=fact_id).delete()
    return [str(fact_id) for fact_id in doomed_ids]


def mend_facts(customer: Customer, traces: Traces) -> None:
    """The index knows a fact by the words of the message before it, too."""
    sources = FactSource.objects.filter(customer=customer, fact__block_id__isnull=False)
    places = sources.values_list("fact__block_id", "message__session", "message__seq")
    ledger = Ledger(customer)
    for block_id in {block for block, session, seq in places if seq - 1 in traces.gone[session]}:
        assert block_id is not None
        ledger.rebuild_block(block_id)
    ledger.save(customer)


def delete_profiles(customer: Customer, traces: Traces) -> list[str]:
    deleted = []
    for revision in ProfileRevision.objects.filter(customer=customer):
        if traces.shown_in(customer.keyring.open(revision, "text")):
            deleted.append(str(revision.id))
            revision.delete()
    customer.profile_id = None if str(customer.profile_id) in deleted else customer.profile_id
    customer.save(update_fields=["profile_id"])
    rebuild_profile(customer)
    return deleted


def refold_summaries(customer: Customer, traces: Traces, sessions: QuerySet[Session]) -> list[str]:
    """Write each affected entry again from its surviving sources, in its old place."""
    cap = settings.SUMMARY_TOKENS

    # An entry stands unchanged in many revisions.
    @cache
    def mended(session_id: UUID, entry: SummaryEntry) -> Summary:
        if traces.gone[session_id].isdisjoint(entry.sources) and not traces.quoted_in(entry.text):
            return (entry,)
        sources = Message.objects.filter(session=session_id, seq__in=entry.sources).order_by("seq")
        return fold((), without_secrets(lines_for_engines(customer, sources)), cap)

    changed = []
    touched = sessions.filter(id__in=[key for key, seqs in traces.gone.items() if seqs])
    for revision in SummaryRevision.objects.filter(session__in=touched).defer("entries"):
        summary = read_revision(customer, revision.id)
        entries = tuple(new for entry in summary for new in mended(revision.session_id, entry))
        if entries != summary:
            customer.keyring.seal(revision, "entries", list(map(asdict, condense(entries, cap))))
            revision.save(update_fields=["entries"])
            changed.append(str(revision.id))
    return changed


def delete_evidence(customer: Customer, traces: Traces) -> int:
    def holds_them(row: Evidence) -> bool:
        call = json.dumps(customer.keyring.open(row, "call"), ensure_ascii=False)
        return row.message_id in traces.gone_ids or traces.shown_in(call)

    return len(
        [row.delete() for row in Evidence.objects.filter(customer=customer) if holds_them(row)]
    )


def delete_notes(customer: Customer, traces: Traces) -> int:
    notes = Note.objects.filter(customer=customer)
    quoting = [note for note in notes if traces.quoted_in(customer.keyring.open(note, "text"))]
    return len([note.delete() for note in quoting])


def redact(customer: Customer, traces: Traces, changed: set[str]) -> int:
    """A digest would confirm a guess at what was deleted, and compressed text would hold it."""
    redacted = 0
    for reply in Message.objects.filter(customer=customer).exclude(receipt=None).iterator():
        receipt = receipt_of(customer, reply)
        if receipt and _covers(receipt, reply, traces.gone[reply.session_id], changed):
            receipt["digest"] = receipt["compressed"] = receipt["condensed_message"] = None
            if receipt["fallback"]:
                receipt["fallback"]["cause"] = ""
            customer.keyring.seal(reply, "receipt", receipt)
            reply.save(update_fields=["receipt"])
            redacted += 1
    return redacted


def _covers(receipt: Receipt, reply: Message, gone: set[int], changed: set[str]) -> bool:
    seqs = {reply.reply_to, *receipt["window"]}
    for step in receipt["steps"]:
        if step["step"] in ("backlog_compressed", "window_compressed"):
            seqs.update(range(step["first"], step["last"] + 1))
    parts = {receipt["summary"], receipt["profile"], *(fact["id"] for fact in receipt["facts"])}
    return bool(seqs & gone or parts & changed)


def _relink(facts: dict[UUID, Fact], doomed: set[UUID]) -> list[Fact]:
    """Pass a deleted fact's history on to its heir. Returns the superseded facts left without."""
    orphans = []
    for fact in facts.values():
        if fact.id not in doomed and fact.replaced_by in doomed:
            while fact.replaced_by in doomed:
                assert fact.replaced_by is not None
                fact.replaced_by = facts[fact.replaced_by].replaced_by
            fact.save(update_fields=["replaced_by"])
            if fact.replaced_by is None and fact.state == Fact.State.SUPERSEDED:
                orphans.append(fact)
    return orphans
