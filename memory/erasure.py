"""Erasing a customer: the key first, so that whatever fails afterwards leaves nothing readable."""

from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from uuid import UUID, uuid4

from django.db import connections, transaction
from django.db.models import Q
from django.utils import timezone

from memory import audit, events
from memory.customers import recipients_of
from memory.errors import Unreadable
from memory.inventory import rows_of
from memory.keys.models import Key, Lookup, Tombstone
from memory.keys.router import KEYS
from memory.models import Customer

_REMAINS = (
    "Backups of the content hold this customer's rows sealed, with no key to open them.",
    "Backups of the key database hold the key until they are deleted, or until the master key "
    "that wrapped it is destroyed.",
    "Each recipient keeps what it was sent under its own terms. The erasure did not reach it.",
)


@dataclass(frozen=True)
class ErasureReceipt:
    """Holds no personal data."""

    id: UUID
    erased_at: datetime
    erased_by: str
    keys_destroyed: int
    removed: dict[str, int]
    # None where the list couldn't be opened.
    recipients: list[str] | None
    remains: tuple[str, ...] = _REMAINS


def count_rows(customer_id: UUID) -> dict[str, int]:
    """What an erasure would remove, by the sections of an archive."""
    return {
        rows.model.archive_section: rows.count()
        for rows in rows_of(customer_id)
        if rows.model.archive_section
    }


def erase_customer(customer: Customer, *, by: str) -> ErasureReceipt:
    # Under the lock, no merge or new recipient comes between the receipt and the key's end.
    with transaction.atomic():
        locked = Customer.objects.select_for_update().filter(id=customer.id).first() or customer
        try:
            recipients = recipients_of(locked)
        except Unreadable:
            recipients = None
        removed = count_rows(customer.id)
        ids, keys_destroyed = _destroy_keys(customer.id)
        audit.record(customer.site_id, by, "erased", "customer", customer_id=customer.id)
    _remove_rows(ids)
    return ErasureReceipt(uuid4(), timezone.now(), by, keys_destroyed, removed, recipients)


def finish_erasures() -> None:
    """Complete those that a failure interrupted."""
    if ids := list(Tombstone.objects.filter(completed=False).values_list("pk", flat=True)[:500]):
        _remove_rows(ids)


def find_restored_rows() -> None:
    """Reopen the erasure of customers who came back with an older backup of the content."""
    erased = Tombstone.objects.filter(completed=True).values_list("pk", flat=True).iterator()
    while batch := list(islice(erased, 500)):
        restored = list(Customer.objects.filter(id__in=batch).values_list("id", flat=True))
        Tombstone.objects.filter(pk__in=restored).update(completed=False)


def _destroy_keys(customer_id: UUID) -> tuple[list[UUID], int]:
    # Visitors who were merged into the customer, or are being merged, are the same person.
    merging = Customer.objects.filter(merged_into=customer_id).values_list("id", flat=True)
    ids = {customer_id, *merging}
    with transaction.atomic(using=KEYS):
        ids.update(Key.objects.filter(made_for=customer_id).values_list("owner_id", flat=True))
        keys = Key.objects.filter(Q(owner_id__in=ids) | Q(made_for__in=ids))
        ids.update(keys.values_list("made_for", flat=True))
        Tombstone.objects.bulk_create([Tombstone(each) for each in ids], ignore_conflicts=True)
        Lookup.objects.filter(customer_id__in=ids).delete()
        destroyed, _ = keys.delete()
    return list(ids), destroyed


def _remove_rows(ids: list[UUID]) -> None:
    """Only for ids that have a tombstone."""
    Customer.objects.filter(id__in=ids).update(erased_at=timezone.now())
    for customer_id in ids:
        events.announce(customer_id, "erased")
        with transaction.atomic():
            for rows in rows_of(customer_id):
                rows.delete()
            Customer.objects.filter(id=customer_id).delete()
    if _flush_key_log():
        Tombstone.objects.filter(pk__in=ids).update(completed=True)


def _flush_key_log() -> bool:
    """A deleted key stays in SQLite's write-ahead log until a checkpoint truncates it."""
    with connections[KEYS].cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        # An open reader blocks it, and SQLite says so only here.
        busy, _, _ = cursor.fetchone()
    return not busy
