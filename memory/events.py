"""How the layers above and the workers hear of a change. Only ids travel, and after the commit."""

from typing import Literal
from uuid import UUID

from celery import current_app
from django.db import transaction
from django.dispatch import Signal

Change = Literal["session", "erased", "merged"]

customer_changed = Signal()


def announce(customer_id: UUID, change: Change) -> None:
    transaction.on_commit(
        lambda: customer_changed.send(None, customer_id=customer_id, change=change), robust=True
    )


def hint(task: str, row_id: UUID) -> None:
    """Ask for a task soon. Rows are the record of pending work: a sweep covers a lost hint."""
    transaction.on_commit(lambda: current_app.send_task(task, [str(row_id)]), robust=True)
