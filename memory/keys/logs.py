"""Deleted bytes stay in SQLite's write-ahead log until a checkpoint truncates it."""

from django.db import connections

# A checkpoint holds writers up while it waits for readers, so it gives up soon.
_WAIT_MILLISECONDS = 1000


def flush_log(alias: str) -> bool:
    """False if an open reader blocked it. SQLite raises nothing then."""
    with connections[alias].cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout={_WAIT_MILLISECONDS}")
        try:
            busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual}")
    return not busy
