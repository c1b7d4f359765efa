"""The two databases: SQLite files in the data folder, or PostgreSQL where their URLs are set."""

from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from tsuzuki.environment import setting

Database = dict[str, Any]

_POOL = {
    "min_size": 1,
    # A thread may hold one of each database. With fewer threads than both pools have
    # connections, they can't all end up waiting for one another.
    "max_size": 12,
    "max_idle": 60,
    "timeout": 5,
    # The pauses between tries double. Giving up soon lets the next request try at once.
    "reconnect_timeout": 3,
}
_TIMEOUTS = {"connect_timeout": 5, "tcp_user_timeout": 15_000}
_NAMED = {"NAME": "dbname", "USER": "user", "PASSWORD": "password", "HOST": "host", "PORT": "port"}


def databases(folder: Path) -> dict[str, Database]:
    content: Database = setting("DATABASE_URL", postgresql, {})
    keys: Database = setting("KEY_DATABASE_URL", postgresql, {})
    if not (content or keys):
        return embedded(folder)
    if not (content and keys):
        absent = "KEY_DATABASE_URL" if content else "DATABASE_URL"
        raise ImproperlyConfigured(f"{absent}: set it too. Content and keys need a database each.")
    if all(content[part] == keys[part] for part in ("HOST", "PORT", "NAME")):
        raise ImproperlyConfigured(
            "KEY_DATABASE_URL: it must name another database than DATABASE_URL, or each backup "
            "of the content would hold the keys too."
        )
    return {"default": content, "keys": keys}


def embedded(folder: Path) -> dict[str, Database]:
    return {
        "default": _sqlite(folder / "content.sqlite3", synchronous="NORMAL"),
        # A key must be on disk before what it seals, even if the power fails.
        "keys": _sqlite(folder / "keys.sqlite3", synchronous="FULL"),
    }


def postgresql(url: str) -> Database:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parts = conninfo_to_dict(url) if url.startswith(("postgres://", "postgresql://")) else {}
    except ProgrammingError:
        # Its message may quote the password.
        parts = {}
    ports = str(parts.setdefault("port", "5432")).split(",")
    # Messages name the host and the database, and a stray @ puts part of the password there.
    stray = "@" in f"{parts.get('host')}{parts.get('dbname')}"
    if stray or not (parts.get("dbname") and all(port.isdigit() for port in ports)):
        raise ValueError(
            "it must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE, with any @ : / or % "
            "in the password percent-encoded."
        )
    named = {ours: parts.pop(theirs, "") for ours, theirs in _NAMED.items()}
    return {
        "ENGINE": "tsuzuki.postgresql",
        **named,
        "OPTIONS": {**_TIMEOUTS, **parts, "pool": _POOL},
    }


def _sqlite(path: Path, *, synchronous: str) -> Database:
    pragmas = f"PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA synchronous={synchronous}"
    options = {"init_command": pragmas, "transaction_mode": "IMMEDIATE", "timeout": 20}
    return {"ENGINE": "tsuzuki.sqlite", "NAME": path, "OPTIONS": options}
