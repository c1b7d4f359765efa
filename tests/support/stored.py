"""What an installation has stored, read without the product. `environment` holds its settings."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg

from tests.support.services import postgres_program

_URLS = {"content": "DATABASE_URL", "keys": "KEY_DATABASE_URL"}


def stored_bytes(environment=os.environ):
    """The files in the data folder, and dumps of the PostgreSQL databases."""
    folder = Path(environment["TSUZUKI_DATA_DIR"])
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    dumps = [dump(environment[name]) for name in _URLS.values() if name in environment]
    return b"".join(files + dumps)


def dump(url):
    """With binary values as their bytes. As pg_dump writes them, in hex, no canary would show."""
    command = [postgres_program("pg_dump"), "--data-only", "--encoding=UTF8", url]
    text = subprocess.run(command, check=True, capture_output=True).stdout
    return re.sub(
        rb"(?<=\t)\\\\x([0-9a-f]*)(?=[\t\n])", lambda found: bytes.fromhex(found[1].decode()), text
    )


def read_column(environment, table, column):
    name = "keys" if table.startswith("keys_") else "content"
    if url := environment.get(_URLS[name]):
        connection = psycopg.connect(url)
    else:
        connection = sqlite3.connect(Path(environment["TSUZUKI_DATA_DIR"]) / f"{name}.sqlite3")
    with closing(connection):
        return [row[0] for row in connection.execute(f"SELECT {column} FROM {table}")]
