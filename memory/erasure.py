"""Erasing a customer: the key first, so that whatever fails afterwards leaves nothing readable."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from uuid import UUID, uuid4

from django.conf import settings
from django.db import Error, transaction
from django.db.models import Count, Q
from django.utils import timezone

from memory import audit, events
from memory.customers import recipients_of
from memory.errors import CustomerGone, Unreadable
from memory.inventory import customer_tables, rows_of
from memory.keys.logs import flush_log
from memory.keys.models import Key, KeyDatabase, Lookup, Tombstone
from memory.keys.router import KEYS
from memory.models import Customer

_BATCH = 500

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ErasureReceipt:
    """Holds no personal data."""

    id: UUID
    # The random id that the audit log and the tombstone know them by.
    customer: UUID
    erased_at: datetime
    erased_by: str
    keys_destroyed: int
    removed: dict[str, int]
    # None where the list couldn't be opened.
    recipients: list[str] | None
    # From then on, `backup` deletes the last key backup that holds the key. None if it made none.
    key_backups_expire_at: datetime | None
    remains: tuple[str, ...]


def count_rows(customer_id: UUID) -> dict[str, int]:
    """What an erasure would remove, by the sections of an archive."""
    return count_rows_of([customer_id])[customer_id]


def count_rows_of(customer_ids: Collection[UUID]) -> dict[UUID, dict[str, int]]:
    counts: dict[UUID, dict[str, int]] = {each: {} for each in customer_ids}
    for model in customer_tables():
        if model.archive_section:
            rows = model._default_manager.filter(customer__in=customer_ids).order_by()
            found = dict(rows.values_list("customer").annotate(Count("pk")))
            for customer_id, sections in counts.items():
                sections[model.archive_section] = found.get(customer_id, 0)
    return counts


def erase_customer(customer: Customer, *, by: str) -> ErasureReceipt:
    return erase_customers([customer], by=by)[0]


def erase_customers(customers: Iterable[Customer], *, by: str) -> list[ErasureReceipt]:
    """Should a database fail on the way, the receipts are of those who were erased until then."""
    receipts: list[ErasureReceipt] = []
    try:
        for customer in customers:
            receipts.append(destroy_customer(customer, by=by))
        finish_erasures()
    except Error:
        if not receipts:
            raise
        # Their keys are gone, so the receipts are true, and could never be made again.
        logger.exception("Erased customers' rows are left for the sweep.")
    return receipts


def destroy_customer(customer: Customer, *, by: str) -> ErasureReceipt:
    """The step that can't be undone. `finish_erasures` then removes what it made unreadable."""
    # Under the lock, no merge or new recipient comes between the receipt and the key's end.
    with transaction.atomic():
        locked = Customer.objects.select_for_update().filter(id=customer.id).first() or customer
        try:
            recipients = recipients_of(locked)
        except (Unreadable, CustomerGone):
            recipients = None
        removed, now = count_rows(customer.id), timezone.now()
        expiry = KeyDatabase.objects.get().backups_expire_at
        audit.record(customer.site_id, by, "erased", "customer", customer_id=customer.id)
        destroyed = destroy_keys(customer.id, now)
    return ErasureReceipt(
        uuid4(), customer.id, now, by, destroyed, removed, recipients, expiry, _remains(expiry)
    )


def destroy_keys(customer_id: UUID, erased_at: datetime) -> int:
    # Visitors who were merged into the customer, or are being merged, are the same person.
    merging = Customer.objects.filter(merged_into=customer_id).values_list("id", flat=True)
    ids = {customer_id, *merging}
    with transaction.atomic(using=KEYS):
        ids.update(Key.objects.filter(made_for=customer_id).values_list("owner_id", flat=True))
        keys = Key.objects.filter(Q(owner_id__in=ids) | Q(made_for__in=ids))
        ids.update(keys.values_list("made_for", flat=True))
        tombstones = [Tombstone(each, erased_at) for each in ids]
        Tombstone.objects.bulk_create(tombstones, ignore_conflicts=True)
        Lookup.objects.filter(customer_id__in=ids).delete()
        destroyed, _ = keys.delete()
    return destroyed


def finish_erasures() -> None:
    """Remove the rows of whoever has a tombstone. A sweep calls it too, after any failure."""
    ids = list(Tombstone.objects.filter(completed=False).values_list("pk", flat=True))
    for customer_id in ids:
        _remove_rows(customer_id)
    if ids and flush_log(KEYS):
        for at in range(0, len(ids), _BATCH):
            Tombstone.objects.filter(pk__in=ids[at : at + _BATCH]).update(completed=True)


def find_restored_rows() -> None:
    """Reopen the erasure of customers who came back with an older backup of the content."""
    erased = iter(list(Tombstone.objects.filter(completed=True).values_list("pk", flat=True)))
    while batch := list(islice(erased, _BATCH)):
        restored = list(Customer.objects.filter(id__in=batch).values_list("id", flat=True))
        Tombstone.objects.filter(pk__in=restored).update(completed=False)


def _remove_rows(customer_id: UUID) -> None:
    if not Customer.objects.filter(id=customer_id).update(erased_at=timezone.now()):
        return
    events.announce(customer_id, "erased")
    with transaction.atomic():
        if customer := Customer.objects.select_for_update().filter(id=customer_id).first():
            for rows in rows_of(customer_id):
                rows.delete()
            customer.delete()


def _remains(key_backups_expire_at: datetime | None) -> tuple[str, ...]:
    until = "they are deleted"
    if key_backups_expire_at:
        until = f"the first backup after {key_backups_expire_at:%Y-%m-%d %H:%M} UTC deletes them"
    in_files = (
        "PostgreSQL keeps the key's bytes in its files, its write-ahead log and its replicas until "
        "it overwrites them. Destroying the master key that wrapped it voids those copies.",
    )
    return (
        "Backups of the content hold this customer's rows sealed, for as long as they are kept.",
        f"Earlier backups of the key database hold the key until {until}, or until the master "
        "key that wrapped it is destroyed. After that, no backup can be opened.",
        *(in_files if settings.ON_POSTGRESQL else ()),
        "Each recipient keeps what it was sent under its own terms, often for 30 to 55 days. "
        "The erasure did not reach it, nor any archive that was exported.",
    )
