"""Backing up and restoring the two SQLite databases. The master key is never in a backup."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db import connections
from django.utils import timezone

from memory.errors import Problem
from memory.keys import master
from memory.keys.models import KeyDatabase
from memory.keys.router import KEYS

_CONTENT = "default"
_KINDS = {_CONTENT: "content", KEYS: "keys"}
_INSTALLATION_ID = {
    _CONTENT: "SELECT id FROM memory_installation",
    KEYS: "SELECT installation_id FROM keys_keydatabase",
}
_STAMP = "%Y%m%dT%H%M%S%fZ"
# What the key database has learnt since the backup outranks it: newer keys, merges, erasures.
_CARRY_OVER = """
    INSERT OR REPLACE INTO keys_key (id, owner_id, made_for, master_key_id, wrapped)
        SELECT id, owner_id, made_for, master_key_id, wrapped FROM live.keys_key;
    INSERT OR REPLACE INTO keys_lookup (digest, customer_id)
        SELECT digest, customer_id FROM live.keys_lookup;
    INSERT OR REPLACE INTO keys_tombstone (customer_id, erased_at, completed)
        SELECT customer_id, erased_at, completed FROM live.keys_tombstone;
    UPDATE keys_keydatabase SET backups_expire_at = (
        SELECT max(backups_expire_at) FROM (
            SELECT backups_expire_at FROM main.keys_keydatabase
            UNION SELECT backups_expire_at FROM live.keys_keydatabase
        )
    );
    DELETE FROM keys_key WHERE made_for IN (SELECT customer_id FROM keys_tombstone);
    DELETE FROM keys_lookup WHERE customer_id IN (SELECT customer_id FROM keys_tombstone);
"""


def back_up(content_folder: Path, keys_folder: Path, *, key_days: int) -> dict[str, object]:
    """The content first: every key is committed before what it seals, so none is then missing."""
    _refuse_together(content_folder, keys_folder)
    _refuse_together(keys_folder, settings.DATA_DIR)
    content = _copy(_CONTENT, content_folder)
    return {"content": str(content), **back_up_keys(keys_folder, key_days=key_days)}


def back_up_keys(folder: Path, *, key_days: int) -> dict[str, object]:
    """An erased key lingers in these backups, so old ones are deleted once the new one is sound."""
    # Noted first, so that an erasure's receipt never promises less than is true.
    # It names a whole minute, and an earlier backup may be kept for longer than this one.
    expiry = timezone.now() + timedelta(days=key_days, minutes=2)
    KeyDatabase.objects.exclude(backups_expire_at__gt=expiry).update(backups_expire_at=expiry)
    made = _copy(KEYS, folder)
    oldest_kept = timezone.now() - timedelta(days=key_days)
    expired = [path for path, at in _key_backups(folder) if at < oldest_kept and path != made]
    for path in expired:
        path.unlink()
    return {"keys": str(made), "expired": [str(path) for path in expired]}


def restore(*, content: Path | None, keys: Path | None) -> list[str]:
    """Replace either database or both, with no server running. Returns what was set aside."""
    given = {alias: path for alias, path in ((_CONTENT, content), (KEYS, keys)) if path}
    ids = {path: _checked_backup(alias, path) for alias, path in given.items()}
    sound = {alias: _installation_of(alias, _live(alias)) for alias in _KINDS}
    for alias, installation in sound.items():
        if installation:
            ids[_live(alias)] = installation
        elif alias not in given:
            raise _refused(f"{_live(alias)} is missing or damaged, so restore it too.")
    if len(set(ids.values())) > 1:
        owners = "; ".join(f"{path} to {installation}" for path, installation in ids.items())
        raise _refused(f"These belong to different installations: {owners}.")

    connections.close_all()
    drafts = {alias: _live(alias).with_suffix(".restoring") for alias in given}
    try:
        for alias, draft in drafts.items():
            shutil.copyfile(given[alias], draft)
        if keys and sound[KEYS]:
            with _opened(drafts[KEYS], "rw") as database:
                database.execute("PRAGMA secure_delete=ON")
                database.execute("ATTACH ? AS live", [str(_live(KEYS))])
                database.executescript(_CARRY_OVER)
        _check_keys(drafts.get(KEYS, _live(KEYS)))
        # A sound key database was carried over whole, and a copy of it would escape erasures.
        kept = (
            _swap(a, d, keep=a == _CONTENT or not sound[a]) for a, d in reversed(drafts.items())
        )
        return [str(path) for path in kept if path]
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _copy(alias: str, folder: Path) -> Path:
    _refuse_together(folder, settings.DATA_DIR)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{_prefix(alias)}{timezone.now():{_STAMP}}.sqlite3"
    draft = path.with_suffix(".partial")
    try:
        # One consistent snapshot, while others write, and without the free pages.
        with _opened(_live(alias), "rw") as database:
            database.execute("VACUUM INTO ?", [str(draft.resolve())])
        _checked_backup(alias, draft)
        if alias == KEYS:
            _check_keys(draft)
        return draft.rename(path)
    except sqlite3.Error as error:
        raise Problem("backup", f"{path} couldn't be written: {error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _swap(alias: str, draft: Path, *, keep: bool) -> Path | None:
    live = _live(alias)
    aside = live.with_name(f"{live.stem}-replaced-{timezone.now():{_STAMP}}.sqlite3")
    existed = live.exists()
    # The log belongs to the old file. Beside the new one it would corrupt it.
    for ending in ("-wal", "-shm", ""):
        part = Path(f"{live}{ending}")
        if part.exists() and keep:
            part.rename(f"{aside}{ending}")
        elif ending:
            part.unlink(missing_ok=True)
    draft.replace(live)
    return aside if keep and existed else None


def _checked_backup(alias: str, path: Path) -> UUID:
    if not path.is_file():
        raise _refused(f"{path} isn't a file.")
    installation = _installation_of(alias, path)
    if installation is None:
        raise _refused(f"{path} isn't a whole backup of Tsuzuki's {_KINDS[alias]}.")
    return installation


def _installation_of(alias: str, path: Path) -> UUID | None:
    """None if the file is missing, empty, damaged or of the other kind."""
    try:
        with _opened(path, "ro") as database:
            sound = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
            row = database.execute(_INSTALLATION_ID[alias]).fetchone()
    except sqlite3.Error:
        return None
    return UUID(row[0]) if sound and row else None


def _check_keys(path: Path) -> None:
    """A key database is only of use if every key in it can be unwrapped."""
    with _opened(path, "ro") as database:
        rows = database.execute("SELECT wrapped, master_key_id, made_for FROM keys_key")
        for wrapped, master_key_id, made_for in rows:
            if master_key_id not in master.master_keys():
                raise _refused(
                    f"The keys are wrapped by master key {master_key_id}, which is neither in "
                    f"TSUZUKI_MASTER_KEY nor in {settings.MASTER_KEY_FILE}. If it was retired, "
                    "use a key backup from after the rotation."
                )
            master.unwrap(wrapped, master_key_id, UUID(made_for))


def _key_backups(folder: Path) -> Iterator[tuple[Path, datetime]]:
    """This installation's only, and by the time in the name, which copying doesn't change."""
    for path in sorted(folder.iterdir()):
        if found := re.fullmatch(rf"{_prefix(KEYS)}(\d{{8}}T\d{{12}}Z)\.sqlite3", path.name):
            yield path, datetime.strptime(found[1], _STAMP).replace(tzinfo=UTC)


def _refuse_together(one: Path, other: Path) -> None:
    one, other = one.resolve(), other.resolve()
    if one.is_relative_to(other) or other.is_relative_to(one):
        raise _refused(
            f"{one} and {other} must be apart: the content's backups, the keys' backups and the "
            "data folder each need a folder of their own."
        )


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    address = f"{path.resolve().as_uri()}?mode={mode}"
    with closing(sqlite3.connect(address, uri=True, timeout=20)) as database:
        yield database


def _prefix(alias: str) -> str:
    return f"{_KINDS[alias]}-{KeyDatabase.objects.get().installation_id.hex[:8]}-"


def _live(alias: str) -> Path:
    return Path(settings.DATABASES[alias]["NAME"])


def _refused(message: str) -> Problem:
    return Problem("backup", message)
