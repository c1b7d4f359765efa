"""Fetching rows by a key, for the few queries that every turn and every recall makes.

The ORM takes several times longer to write such a query than the database takes to answer it.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import connections, router
from django.db.models import Field, Model

_M = TypeVar("_M", bound=Model)


def rows_by(model: type[_M], names: tuple[str, ...], values: Sequence[object]) -> list[_M]:
    """The rows in which any of the named fields has any of the values."""
    if not values:
        return []
    alias = router.db_for_read(model)
    connection, fields = connections[alias], _fields(model)
    marks, quote = ", ".join(["%s"] * len(values)), connection.ops.quote_name
    where = " OR ".join(f"{quote(str(fields[name].column))} IN ({marks})" for name in names)
    keys = [fields[name].get_db_prep_value(value, connection) for name in names for value in values]
    select, readers = _selection(model, alias)
    with connection.cursor() as cursor:
        cursor.execute(f"{select} WHERE {where}", keys)
        found = [list(row) for row in cursor.fetchall()]
    for row in found:
        for at, column, convert in readers:
            row[at] = convert(row[at], column, connection)
    return [model.from_db(alias, list(fields), row) for row in found]


@cache
def _fields(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {field.attname: field for field in model._meta.concrete_fields}


@cache
def _selection(
    model: type[Model], alias: str
) -> tuple[str, list[tuple[int, Any, Callable[..., Any]]]]:
    """The SELECT, and the ORM's own conversions of each column's value."""
    ops, table = connections[alias].ops, model._meta.db_table
    fields = list(_fields(model).values())
    columns = [field.get_col(table) for field in fields]
    readers = [
        (at, column, convert)
        for at, column in enumerate(columns)
        for convert in ops.get_db_converters(column) + column.get_db_converters(connections[alias])
    ]
    names = ", ".join(ops.quote_name(str(field.column)) for field in fields)
    return f"SELECT {names} FROM {ops.quote_name(table)}", readers
