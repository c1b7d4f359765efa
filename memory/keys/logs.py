"""Getting deleted rows out of a database's files, as far as that database allows."""

from django.db import connections

from memory.keys.models import Key, Lookup
from memory.keys.router import KEYS

# A checkpoint holds writers up while it waits for readers, so it gives up soon.
_WAIT_MILLISECONDS = 1000


def flush_log(alias: str) -> bool:
    """False if it is worth trying again. Call outside a transaction."""
    if connections[alias].vendor == "sqlite":
        return _truncate_log(alias)
    if alias == KEYS:
        _vacuum_keys()
    return True


def _truncate_log(alias: str) -> bool:
    """Deleted bytes stay in the write-ahead log until then. A reader blocks it, without error."""
    with connections[alias].cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout={_WAIT_MILLISECONDS}")
        try:
            busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual}")
    return not busy


def _vacuum_keys() -> None:
    """Frees dead keys' space for reuse. PostgreSQL overwrites neither that nor its log.

    Autovacuum would wait until a fifth of the table is dead. Truncating the table's end, like
    VACUUM FULL, takes a lock that would hold up every turn.
    """
    tables = ", ".join(model._meta.db_table for model in (Key, Lookup))
    with connections[KEYS].cursor() as cursor:
        cursor.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {tables}")
