"""Celery's doors onto upkeep. Arguments are ids, and every task is safe to run twice."""

from contextlib import suppress
from uuid import UUID

from celery import shared_task
from django.utils import timezone

from memory import erasure, merging, upkeep
from memory.errors import CustomerGone
from memory.models import Evidence

_CUSTOMERS_A_SWEEP = 200


@shared_task(name="keep_up")
def keep_up(customer_id: str) -> None:
    with suppress(CustomerGone):
        if upkeep.keep_up(UUID(customer_id)):
            # To the back of the queue, so that other customers get their turn.
            upkeep.hint_upkeep(UUID(customer_id))


@shared_task(name="sweep_memory")
def sweep_memory() -> None:
    """Find the work whose hint was lost, or whose time has come."""
    erasure.finish_erasures()
    Evidence.objects.filter(expires_at__lte=timezone.now()).delete()
    for customer_id in upkeep.customers_with_work(_CUSTOMERS_A_SWEEP):
        upkeep.hint_upkeep(customer_id)
    for visitor_id, customer_id in merging.unfinished_merges():
        with suppress(CustomerGone):
            merging.finish_merge(visitor_id, customer_id)
