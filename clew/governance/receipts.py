"""The signed receipt in which a purge ends. It holds no personal data."""

import json
from datetime import datetime
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from clew.model.documents import Document

KEY = "signing"


class Recipient(Document):
    kind: str
    name: str
    purpose: str | None


class Statement(Document):
    id: str
    of: str
    """entity, record, clue, source or retention."""
    ordered_by: str
    ordered_at: datetime
    finished_at: datetime
    entities: tuple[str, ...]
    """The ids of those that the records were in, for a purge of entities, records or clues."""
    records: int
    clues: dict[str, int]
    """By source."""
    reached: tuple[str, ...]
    recipients: tuple[Recipient, ...]
    beyond_reach: tuple[str, ...]

    def signed_bytes(self) -> bytes:
        """Its JSON in ASCII, with sorted keys and no spaces."""
        return json.dumps(self.model_dump(mode="json"), sort_keys=True, separators=(",", ":")).encode()


class Receipt(Document):
    statement: Statement
    public_key: str
    """The hub's Ed25519 key, in hexadecimal digits as the signature is."""
    signature: str

    @classmethod
    def of(cls, statement: Statement, key: bytes) -> Self:
        signer = Ed25519PrivateKey.from_private_bytes(key)
        return cls(
            statement=statement,
            public_key=signer.public_key().public_bytes_raw().hex(),
            signature=signer.sign(statement.signed_bytes()).hex(),
        )

    def is_signed_with(self, key: bytes) -> bool:
        public = Ed25519PrivateKey.from_private_bytes(key).public_key()
        try:
            public.verify(bytes.fromhex(self.signature), self.statement.signed_bytes())
        except (InvalidSignature, ValueError):
            return False
        return self.public_key == public.public_bytes_raw().hex()
