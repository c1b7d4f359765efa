"""The record of who read, searched, changed, exported or erased."""

from typing import Literal
from uuid import UUID

from memory.models import AuditEntry

# Actors other than a staff member, who is named by their email.
API = "the API"
COMMAND = "the command line"
CUSTOMER = "the customer"
RETENTION = "the retention period"

Action = Literal["read", "searched", "changed", "imported", "exported", "erased", "configured"]


def record(
    site_id: UUID,
    actor: str,
    action: Action,
    subject: str,
    *,
    customer_id: UUID | None = None,
    session_id: UUID | None = None,
) -> None:
    """`subject` is kept in the clear and for good: never a customer's words, or a search term."""
    AuditEntry.objects.create(
        site_id=site_id,
        actor=actor,
        action=action,
        subject=subject[:500],
        customer_id=customer_id,
        session_id=session_id,
    )
