"""Indexing an archive's facts in their old order, and withdrawing those that have ended since."""

from contextlib import suppress
from uuid import UUID

from inference.ranking.facts import FactEntry
from memory.archive import records
from memory.archive.checking import CheckedFile
from memory.archive.restoring_rows import Rows
from memory.archive.restoring_site import batches
from memory.customers import writing
from memory.engines import embedder
from memory.errors import NotFound
from memory.facts.editing import forget_fact
from memory.facts.ledger import Ledger, origin_of
from memory.facts.reading import current_facts, open_fact
from memory.models import Customer, Fact
from memory.profiles import rebuild_profile
from memory.recall import FactIndex


def settle_facts(customer_id: UUID, file: CheckedFile, rows: Rows, *, weigh: bool) -> None:
    """With `weigh`, each new fact may repeat or replace one that the customer already has."""
    archived = sorted(
        (
            (fact.position is None, fact.position, fact.created_at),
            rows.id_of(fact.id),
            fact.state,
            rows.optional_id(fact.replaced_by),
        )
        for fact in file.read("facts", records.Fact)
    )
    for batch in batches(archived):
        with writing(customer_id) as customer:
            current = current_facts(customer).in_bulk([each[1] for each in batch])
            ledger, new, changed = Ledger(customer), list[Fact](), False
            for _, fact_id, state, replaced_by in batch:
                fact = current.get(fact_id)
                if fact and state == "superseded":
                    ledger.withdraw(fact, Fact.State.SUPERSEDED).replaced_by = replaced_by
                elif fact and fact.block_id is None:
                    (ledger.take_over if weigh else new.append)(fact)
                else:
                    continue
                changed = True
            if changed:
                ledger.save(customer)
                _index(customer, new)
                if weigh:
                    rebuild_profile(customer)
    for _, fact_id, state, _ in archived:
        if state == "forgotten":
            with suppress(NotFound):
                forget_fact(customer_id=customer_id, fact_id=str(fact_id))


def _index(customer: Customer, facts: list[Fact]) -> None:
    """As they are, since they were weighed where they came from."""
    index = FactIndex(customer)
    for fact in facts:
        known, origin = open_fact(customer, fact), origin_of(customer, fact)
        entry = FactEntry(
            known.id, known.text, known.topic, origin.preceding_text, origin.session_id
        )
        fact.block_id = index.add(entry, embedder())
    Fact.objects.bulk_update(facts, ["block_id"])
    index.save()
