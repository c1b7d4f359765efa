"""The one list of tables that hold customers' data. Export, erasure and merging all walk it."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db.models import QuerySet

from memory.models import CustomerRow


def customer_tables() -> list[type[CustomerRow]]:
    """Of every app, besides the customer's own row."""
    return [model for model in apps.get_models() if issubclass(model, CustomerRow)]


def rows_of(customer_id: UUID) -> Iterator[QuerySet[Any]]:
    for model in customer_tables():
        yield model._default_manager.filter(customer_id=customer_id)
