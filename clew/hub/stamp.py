"""What marks a hub: its format, and its catalogue's key, wrapped by the master key."""

import os
from dataclasses import dataclass
from pathlib import Path

from clew.hub.disk import write_durably
from clew.hub.encryption import KEY_BYTES, new_key, seal, unseal
from clew.model.errors import DamageError, InputError

FORMAT = 4
"""Each format allows all that the earlier ones wrote, so only the stamp has to change.

Format 2 keeps small segments in the catalogue. Format 3 has batches, and clues with positions and times.
Format 4 has purges.
"""
KEY_FILE = "clew.key"
_CATALOGUE_KEY = "The catalogue's key"


@dataclass(frozen=True)
class Stamp:
    format: int
    wrapped: bytes

    @classmethod
    def new(cls, folder: Path) -> "Stamp":
        """Makes a master key too, unless there is one."""
        if not any(map(os.environ.get, ("CLEW_KEY", "CLEW_KEY_FILE"))) and not (folder / KEY_FILE).exists():
            write_durably(folder / KEY_FILE, f"{new_key().hex()}\n".encode())
        return cls(FORMAT, seal(_master_key(folder), new_key(), _CATALOGUE_KEY))

    @staticmethod
    def check_format(stamped: int, place: str) -> None:
        if stamped > FORMAT:
            raise InputError(
                f"The hub in {place} has format {stamped}, and this Clew reads formats up to {FORMAT}. "
                "Upgrade Clew."
            )

    def keys(self, folder: Path, place: str) -> tuple[bytes, bytes]:
        """The catalogue's key and the master key."""
        master_key = _master_key(folder)
        try:
            return unseal(master_key, self.wrapped, _CATALOGUE_KEY), master_key
        except DamageError:
            raise InputError(
                f"The master key does not open the hub in {place}. "
                f"Check CLEW_KEY, CLEW_KEY_FILE and {KEY_FILE}."
            ) from None


def _master_key(folder: Path) -> bytes:
    origin, text = "CLEW_KEY", os.environ.get("CLEW_KEY")
    if not text:
        origin = os.environ.get("CLEW_KEY_FILE") or str(folder / KEY_FILE)
        try:
            text = Path(origin).read_text("latin-1")
        except OSError as error:
            raise InputError(
                f"The master key cannot be read from {origin}: {error.strerror}. "
                "Put the file back, or set CLEW_KEY or CLEW_KEY_FILE."
            ) from error
    try:
        key = bytes.fromhex(text)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise InputError(f"{origin} must hold 64 hexadecimal digits, as `openssl rand -hex 32` prints.")
    return key
