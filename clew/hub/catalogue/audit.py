"""The audit log's chain, in the catalogue.

Each entry is sealed together with its link to the one before, which is a keyed hash of that one. Row 0 has
the link to the last. No earlier link can be had without the key, so the end cannot be cut off unnoticed.
"""

import hashlib
import hmac
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from clew.hub.encryption import seal, unseal
from clew.model.errors import DamageError

if TYPE_CHECKING:
    from clew.hub.catalogue import Transaction

OWNER = "owner"
"""Who did what only a holder of the master key can."""
UPGRADE = "upgrade"
"""The action that begins the log of a hub from before there was one. Its offset is the journal's then."""
_START = bytes(32)
_PAGE = 2000
_END = "SELECT coalesce(max(number), 0), (SELECT sealed FROM audit WHERE number = 0) FROM audit"
_PUT = """
    INSERT INTO audit VALUES (0, $1), ($2, $3) ON CONFLICT (number) DO UPDATE SET sealed = excluded.sealed
"""
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Deed:
    """What someone did. No purge reaches it, so it has no value, reason, record id or path."""

    who: str
    action: str
    detail: str = ""
    """It names no source, so that `sources` alone decide who sees it."""
    sources: tuple[str, ...] = ()
    offset: int | None = None
    """That of its entry in the journal."""


@dataclass(frozen=True, kw_only=True)
class Audited(Deed):
    number: int
    recorded_at: datetime
    digest: str
    """It stands for this entry and all before it."""


class Chain:
    def __init__(self, sealing_key: bytes, linking_key: bytes, select: Callable[..., list[Any]]) -> None:
        self._sealing, self._linking, self._select = sealing_key, linking_key, select

    def add(self, transaction: "Transaction", deeds: Sequence[Deed]) -> None:
        """It goes on from whatever it finds, so a break stays in the chain and stops no work."""
        for deed in deeds:
            [(last, link)] = transaction.execute(_END, ())
            written = json.dumps([time.time_ns() // 1000, vars(deed)]).encode()
            previous = link if link and len(link) == len(_START) else _START
            sealed = seal(self._sealing, previous + written, _label(last + 1))
            transaction.execute(_PUT, (self._link(sealed), last + 1, sealed))

    def latest(self, before: int | None = None) -> Iterator[Audited]:
        """Newest first. Raises DamageError at one that was changed."""
        for number, sealed in self._rows(before):
            yield self._opened(number, sealed)[1]

    def check(self, seen: Callable[[Audited], object]) -> list[str]:
        """What is wrong with the chain. `seen` is given each sound entry, newest first."""
        [(due, link)] = self._select(_END)
        last, faults = due, []
        for number, sealed in self._rows(last + 1):
            if number != due:
                faults.append(_missing(number + 1, due))
            try:
                previous, entry = self._opened(number, sealed)
            except DamageError:
                faults.append(f"Entry {number} of the audit log has been changed.")
                previous = None
            else:
                seen(entry)
                if number == due and link != self._link(sealed) and (link is not None or number == last):
                    faults.append(f"The audit log has lost what followed entry {number}.")
            due, link = number - 1, previous
        if due:
            faults.append(_missing(1, due))
        elif link not in (None, _START):
            faults.append("The audit log has lost its first entries.")
        return faults[::-1]

    def _rows(self, before: int | None) -> Iterator[tuple[int, bytes]]:
        query = "SELECT * FROM audit WHERE number > 0 AND number < $1 ORDER BY number DESC LIMIT $2"
        before = 2**62 if before is None else min(before, 2**62)
        while rows := self._select(query, before, _PAGE):
            yield from rows
            before = rows[-1][0]

    def _opened(self, number: int, sealed: bytes) -> tuple[bytes, Audited]:
        plain = unseal(self._sealing, sealed, _label(number))
        microseconds, deed = json.loads(plain[len(_START) :])
        return plain[: len(_START)], Audited(
            **deed | {"sources": tuple(deed["sources"])},
            number=number,
            recorded_at=_EPOCH + timedelta(microseconds=microseconds),
            digest=hashlib.sha256(self._link(sealed)).hexdigest()[:24],
        )

    def _link(self, sealed: bytes) -> bytes:
        return hmac.digest(self._linking, sealed, "sha256")


def _label(number: int) -> str:
    return f"Entry {number} of the audit log"


def _missing(first: int, last: int) -> str:
    return f"The audit log has lost {f'entry {first}' if first == last else f'entries {first} to {last}'}."
