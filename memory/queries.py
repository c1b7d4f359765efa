"""Plain SQL, for the few statements that every turn makes. All else goes through the ORM.

The ORM takes several times longer to write such a statement than the database takes to run it.
The SQL is ours and works on both databases. Values go only where it has `%s`.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, Model
from django.db.models.base import ModelState

_M = TypeVar("_M", bound=Model)
_AS_READ = "_as_read"


class _Selection(NamedTuple):
    alias: str
    sql: str
    names: tuple[str, ...]
    # The ORM's own conversions, for the columns that need one.
    readers: tuple[tuple[str, Any, Callable[..., Any]], ...]


def select(
    model: type[_M], where: str, *values: object, without: tuple[str, ...] = (), lock: bool = False
) -> list[_M]:
    """`where` may end in ORDER BY or LIMIT. A field that is left out is fetched when used."""
    alias, sql, names, readers = _selection(model, without)
    connection = connections[alias]
    locking = " FOR UPDATE" if lock and connection.features.has_select_for_update else ""
    rows = []
    for found in _run(connection, f"{sql} WHERE {where}{locking}", values)[0]:
        columns = dict(zip(names, found, strict=True))
        for name, column, convert in readers:
            if columns[name] is not None:
                columns[name] = convert(columns[name], column, connection)
        # As unpickling makes one, without the constructor's signals and defaults.
        row, state = model.__new__(model), ModelState()
        state.adding, state.db = False, alias
        vars(row).update(columns, _state=state, **{_AS_READ: columns})
        rows.append(row)
    return rows


def rows_by(
    model: type[_M],
    names: tuple[str, ...],
    values: Sequence[object],
    without: tuple[str, ...] = (),
    lock: bool = False,
) -> list[_M]:
    """The rows in which any of the named fields has any of the values."""
    if not values:
        return []
    marks = ", ".join(["%s"] * len(values))
    where = " OR ".join(f'"{name}" IN ({marks})' for name in names)
    keys = [_fields(model)[name].to_python(value) for name in names for value in values]
    return select(model, where, *keys, without=without, lock=lock)


def row_by_id(model: type[_M], row_id: UUID | str) -> _M:
    for row in rows_by(model, ("id",), [row_id]):
        return row
    raise model.DoesNotExist  # type: ignore[attr-defined]


def number(sql: str, *values: object) -> int:
    """The one value that a query of the content gives."""
    return int(_run(connections[DEFAULT_DB_ALIAS], sql, values)[0][0][0])


def write(sql: str, *values: object) -> int:
    """Returns how many rows of the content it changed."""
    return _run(connections[DEFAULT_DB_ALIAS], sql, values)[1]


def insert(row: Model) -> None:
    names = tuple(_fields(type(row)))
    columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join(["%s"] * len(names))
    write(f"INSERT INTO {row._meta.db_table} ({columns}) VALUES ({marks})", *_stored(row, names))
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(row: Model, *names: str) -> None:
    """Write the named fields, or else all but those that still are as `select` read them."""
    read = vars(row).get(_AS_READ, {})
    names = names or tuple(
        name for name in _fields(type(row)) if read.get(name, ...) != getattr(row, name)
    )
    if names:
        columns = ", ".join(f'"{name}" = %s' for name in names)
        sql = f"UPDATE {row._meta.db_table} SET {columns} WHERE id = %s"
        write(sql, *_stored(row, names), row.pk)
        # The write may yet be rolled back, so what these columns hold is no longer known.
        for name in names:
            read.pop(name, None)


def forget_what_was_read(row: Model) -> None:
    """For a row that is written in another way."""
    vars(row).pop(_AS_READ, None)


def _run(
    connection: BaseDatabaseWrapper, sql: str, values: Sequence[Any]
) -> tuple[list[tuple[Any, ...]], int]:
    if connection.vendor == "sqlite":
        values = [_for_sqlite(connection, value) for value in values]
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return (cursor.fetchall(), 0) if sql.startswith("SELECT") else ([], cursor.rowcount)


def _for_sqlite(connection: BaseDatabaseWrapper, value: object) -> object:
    if isinstance(value, UUID):
        return value.hex
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return str(value) if isinstance(value, date) else value


def _stored(row: Model, names: tuple[str, ...]) -> list[object]:
    connection, fields = connections[DEFAULT_DB_ALIAS], _fields(type(row))
    return [fields[name].get_db_prep_save(getattr(row, name), connection) for name in names]


@cache
def _fields(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    """By their columns' names, which are their attributes' too."""
    return {field.attname: field for field in model._meta.concrete_fields}


@cache
def _selection(model: type[Model], without: tuple[str, ...]) -> _Selection:
    alias, table = router.db_for_read(model), model._meta.db_table
    connection = connections[alias]
    columns = {name: f.get_col(table) for name, f in _fields(model).items() if name not in without}
    readers = tuple(
        (name, column, convert)
        for name, column in columns.items()
        for convert in connection.ops.get_db_converters(column)
        + column.get_db_converters(connection)
    )
    listed = ", ".join(f'"{name}"' for name in columns)
    return _Selection(alias, f"SELECT {listed} FROM {table}", tuple(columns), readers)
