"""One worker at a time does a customer's upkeep: facts stay in order, and a model is paid once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from uuid import UUID

from django.db import Error, connection
from django.db.models import Q
from django.utils import timezone

from memory.queries import write

# Short, so that a process that died holds its customer up for seconds. A running step renews it.
CLAIM = timedelta(seconds=9)
PAUSE_AFTER_FAILURE = timedelta(seconds=30)

_SET = "UPDATE memory_customer SET upkeep_claimed_until = %s WHERE id = %s"
_FREE = "(upkeep_claimed_until IS NULL OR upkeep_claimed_until <= %s)"


def unclaimed(via: str = "") -> Q:
    """`via` leads from another table to its customer, as in "customer__"."""
    until = f"{via}upkeep_claimed_until"
    return Q(**{until: None}) | Q(**{f"{until}__lte": timezone.now()})


@contextmanager
def claiming(customer_id: UUID) -> Iterator[bool]:
    """Only saves work: a step that outlives its claim still commits by compare-and-set."""
    now = timezone.now()
    if not write(f"{_SET} AND {_FREE}", now + CLAIM, customer_id, now):
        yield False
        return
    ended, failed = threading.Event(), True
    renewing = threading.Thread(target=_renew, args=(customer_id, ended), name="claim", daemon=True)
    renewing.start()
    try:
        yield True
        failed = False
    finally:
        ended.set()
        renewing.join()
        write(_SET, timezone.now() + PAUSE_AFTER_FAILURE if failed else None, customer_id)


def _renew(customer_id: UUID, ended: threading.Event) -> None:
    while not ended.wait(CLAIM.total_seconds() / 3):
        # A lost connection raises InterfaceError, which is no DatabaseError.
        with suppress(Error):
            write(_SET, timezone.now() + CLAIM, customer_id)
        connection.close()
