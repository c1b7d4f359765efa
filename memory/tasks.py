"""Celery's doors onto upkeep. Arguments are ids, and every task is safe to run twice."""

import logging
from contextlib import suppress
from uuid import UUID

from celery import shared_task
from django.utils import timezone

from memory import erasure, merging, retention, upkeep
from memory.errors import CustomerGone, Unreadable
from memory.locks import delete_unlocked
from memory.models import Evidence
from memory.search.indexing import sweep_index

_CUSTOMERS_A_SWEEP = 200

logger = logging.getLogger(__name__)


@shared_task(name="keep_up")
def keep_up(customer_id: str) -> None:
    try:
        with suppress(CustomerGone):
            if upkeep.keep_up(UUID(customer_id)):
                # To the back of the queue, so that other customers get their turn.
                upkeep.hint_upkeep(UUID(customer_id))
    except Unreadable as error:
        logger.error("Upkeep can't go on: %s", error)


@shared_task(name="sweep_upkeep")
def sweep_upkeep() -> None:
    """Find the work whose hint was lost, or whose time has come."""
    for customer_id in upkeep.customers_with_work(_CUSTOMERS_A_SWEEP):
        upkeep.hint_upkeep(customer_id)


@shared_task(name="sweep_memory")
def sweep_memory() -> None:
    erasure.finish_erasures()
    retention.erase_expired_customers()
    delete_unlocked(Evidence.objects.filter(expires_at__lte=timezone.now()))
    for visitor_id, customer_id in merging.unfinished_merges():
        # A missing key is reported by whoever opens that customer, and holds up no other merge.
        with suppress(CustomerGone, Unreadable):
            merging.finish_merge(visitor_id, customer_id)
    sweep_index()
