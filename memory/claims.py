"""One worker at a time does a customer's upkeep: facts stay in order, and a model is paid once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from uuid import UUID

from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.models import Customer

# Short, so that a process that died holds its customer up for seconds. A running step renews it.
CLAIM = timedelta(seconds=9)
PAUSE_AFTER_FAILURE = timedelta(seconds=30)


def unclaimed(via: str = "") -> Q:
    """`via` leads from another table to its customer, as in "customer__"."""
    until = f"{via}upkeep_claimed_until"
    return Q(**{until: None}) | Q(**{f"{until}__lte": timezone.now()})


@contextmanager
def claiming(customer_id: UUID) -> Iterator[bool]:
    """Only saves work: a step that outlives its claim still commits by compare-and-set."""
    row = Customer.objects.filter(id=customer_id)
    free = row.filter(unclaimed())
    # Read first, since even an update of no rows takes SQLite's write lock.
    if not (free.exists() and free.update(upkeep_claimed_until=timezone.now() + CLAIM)):
        yield False
        return
    ended, failed = threading.Event(), True
    renewing = threading.Thread(target=_renew, args=(row, ended), name="claim", daemon=True)
    renewing.start()
    try:
        yield True
        failed = False
    finally:
        ended.set()
        renewing.join()
        row.update(upkeep_claimed_until=timezone.now() + PAUSE_AFTER_FAILURE if failed else None)


def _renew(row: QuerySet[Customer], ended: threading.Event) -> None:
    while not ended.wait(CLAIM.total_seconds() / 3):
        with suppress(DatabaseError):
            row.update(upkeep_claimed_until=timezone.now() + CLAIM)
        connection.close()
