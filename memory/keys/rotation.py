"""Replacing the master key. Only the wrapping changes, so no content is touched.

Every step can be repeated, so an interrupted rotation resumes by being run again.
"""

from collections.abc import Callable

from django.conf import settings
from django.db import transaction

from memory.errors import Problem
from memory.keys import master
from memory.keys.models import Key
from memory.keys.router import KEYS

# Each batch is one transaction, short enough not to hold up a new customer.
_BATCH_KEYS = 500


def bring_in_new_key() -> str:
    """Make sure that there is a new master key beside the old, and return its id."""
    with transaction.atomic(using=KEYS):
        if len(master.reload()) == 1:
            if settings.MASTER_KEYS:
                raise Problem(
                    "master_key",
                    "TSUZUKI_MASTER_KEY holds one key. Set it to NEW,OLD for the server and for "
                    "this command, restart the server, and run this again. "
                    "`openssl rand -base64 32` makes a key.",
                )
            master.store([master.new_master_key(), *master.master_keys().values()])
    return master.newest_id()


def rewrap_keys(progress: Callable[[int, int], None]) -> int:
    old = Key.objects.exclude(master_key_id=master.newest_id())
    total, done = old.count(), 0
    while True:
        with transaction.atomic(using=KEYS):
            batch = list(old.select_for_update()[:_BATCH_KEYS])
            for key in batch:
                plain = master.unwrap(bytes(key.wrapped), key.master_key_id, key.made_for)
                key.master_key_id, key.wrapped = master.wrap(plain, key.made_for)
            Key.objects.bulk_update(batch, ["master_key_id", "wrapped"])
        if not batch:
            return done
        done += len(batch)
        progress(done, max(total, done))


def retire_old_keys() -> list[str]:
    """Destroy the data folder's copy of them, and return their ids."""
    # New keys are wrapped inside a transaction too, so none can slip in under an old master key.
    with transaction.atomic(using=KEYS):
        newest, *older = master.master_keys()
        if Key.objects.exclude(master_key_id=newest).exists():
            raise Problem(
                "master_key", "A process still wraps keys with the old master key. Restart it."
            )
        if not settings.MASTER_KEYS:
            master.store([master.master_keys()[newest]])
        elif master.stored().keys() & set(older):
            settings.MASTER_KEY_FILE.unlink()
    return older
