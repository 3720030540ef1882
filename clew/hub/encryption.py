"""AES-256-GCM for bytes at rest. The master key only ever wraps random keys."""

import hmac
import os
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from clew.model.errors import DamageError

KEY_BYTES = 32
NONCE_BYTES = 12


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)


def key_id(key: bytes) -> str:
    """Tells keys apart, and may be shown."""
    return hmac.digest(key, b"id", "sha256")[:8].hex()


@dataclass(frozen=True)
class Root:
    """The catalogue's key. It never changes, since what derives from it must outlast restores."""

    key: bytes = field(repr=False)

    def derived_key(self, name: str) -> bytes:
        return hmac.digest(self.key, f"\0{name}".encode(), "sha512")[:KEY_BYTES]


def seal(key: bytes, plain: bytes | memoryview, label: str) -> bytes:
    """Encrypts, and ties the result to its label, so that one sealed thing cannot stand in for another."""
    nonce = os.urandom(NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, label.encode())


def unseal(key: bytes, sealed: bytes, label: str) -> bytes:
    view = memoryview(sealed)
    try:
        return AESGCM(key).decrypt(view[:NONCE_BYTES], view[NONCE_BYTES:], label.encode())
    except (InvalidTag, ValueError):
        raise DamageError(f"{label} is damaged: it fails its authentication.") from None
