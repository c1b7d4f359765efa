"""Lets a command know whether a server is using the data folder, and with which master keys."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from django.conf import settings
from django.core.files import locks

from memory.keys.master import master_keys


@contextmanager
def serving() -> Iterator[None]:
    """The system lets go of the lock however the process ends."""
    with _lock_file() as file:
        locks.lock(file, locks.LOCK_SH)
        file.truncate(0)
        # A server reads the data folder's keys again when they change, but never the environment.
        json.dump(list(master_keys()) if settings.MASTER_KEYS else None, file)
        file.flush()
        yield


@contextmanager
def excluding_servers() -> Iterator[bool]:
    """Says whether none is running. If so, none can start meanwhile."""
    with _lock_file() as file:
        yield locks.lock(file, locks.LOCK_EX | locks.LOCK_NB)


def server_could_use_newest_key() -> bool:
    """The one that this command has, or is about to put into the data folder."""
    with excluding_servers() as none_running, _lock_file() as file:
        if none_running:
            return True
        file.seek(0)
        served = json.load(file)
    if not settings.MASTER_KEYS:
        return served is None
    return bool(served) and served[0] == next(iter(master_keys()))


def _lock_file() -> IO[str]:
    return (settings.DATA_DIR / "serve.lock").open("a+")
