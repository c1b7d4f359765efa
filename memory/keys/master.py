"""Master keys, and the wrapping of every other key with them."""

import hashlib
import os
import secrets
from functools import cache
from uuid import UUID

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.core.signing import BadSignature
from django_cryptography.core.signing import FernetSigner
from django_cryptography.utils.crypto import FernetBytes, InvalidToken

from memory.errors import Unreadable


@cache
def master_keys() -> dict[str, bytes]:
    """By id, the newest first. The environment's override the data folder's."""
    texts = settings.MASTER_KEYS
    if not texts and settings.MASTER_KEY_FILE.exists():
        texts = settings.MASTER_KEY_FILE.read_text(errors="replace").split()
    return {_id_of(text.encode()): text.encode() for text in texts}


def generate_master_key() -> None:
    # Linked into place, so that the file is whole or absent, and never overwrites another.
    draft = settings.MASTER_KEY_FILE.with_suffix(".new")
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(secrets.token_urlsafe(32) + "\n")
        file.flush()
        os.fsync(file.fileno())
    os.link(draft, settings.MASTER_KEY_FILE)
    draft.unlink()
    master_keys.cache_clear()


def wrap(key: bytes, made_for: UUID) -> tuple[str, bytes]:
    """The newest master key's id, and `key` wrapped by it."""
    master_key_id, master_key = next(iter(master_keys().items()))
    return master_key_id, _fernet(master_key, made_for).encrypt(key)


def unwrap(wrapped: bytes, master_key_id: str, made_for: UUID) -> bytes:
    if master_key_id not in master_keys():
        raise Unreadable(f"A key is wrapped by master key {master_key_id}, which isn't set.")
    try:
        return bytes(_fernet(master_keys()[master_key_id], made_for).decrypt(wrapped))
    except (BadSignature, InvalidToken):
        raise Unreadable(f"The wrapped key of {made_for} is damaged.") from None


def _id_of(master_key: bytes) -> str:
    return hashlib.sha256(b"tsuzuki master key id" + master_key).hexdigest()[:16]


def _fernet(master_key: bytes, made_for: UUID) -> FernetBytes:
    halves = HKDF(SHA256(), 64, salt=made_for.bytes, info=b"tsuzuki wrap 1").derive(master_key)
    # Without an explicit signer, the library signs with SECRET_KEY whatever key it is given.
    return FernetBytes(key=halves[:32], signer=FernetSigner(halves[32:]))
