"""The catalogue: both logs' entries and segments, every key, the registers, the audit log and the leases."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, TypeAlias

from clew.hub.catalogue.audit import OWNER, UPGRADE, Chain, Deed
from clew.hub.encryption import Root, new_key, seal, unseal
from clew.model.errors import DamageError, StorageError

LOGS = ("journal", "changes")
RESTORING = "restoring"
"""The kind of the document that keeps a hub shut until its restore is finished."""
PAGE_ROWS = 2000
_EPOCH = datetime.fromtimestamp(0, UTC)
_KEEP_KEY = "INSERT INTO key VALUES ($1, $2) ON CONFLICT DO NOTHING"

Select: TypeAlias = Callable[..., list[Any]]


class RotatedError(StorageError):
    """The master key has been changed under this process."""

    def __init__(self, place: str) -> None:
        super().__init__(
            f"The master key of {place} has been changed. Start this process again with the new key."
        )


@dataclass(frozen=True)
class Row:
    offset: int
    recorded_at: datetime
    body: bytes


@dataclass(frozen=True)
class Redaction:
    """What a purge changes in the commit that it appends."""

    bodies: Mapping[int, bytes]
    """By offset, what earlier entries become."""
    dropped: Sequence[str]
    """The names of keys that are destroyed, with any segment of that name."""


class Lease:
    """A sole right among a hub's processes. One on a server lapses if its holder stalls."""

    def check(self) -> None:
        """Raises StorageError if it has lapsed."""


class Transaction(Protocol):
    def execute(self, query: str, parameters: Sequence[Any], /) -> Iterable[Any]: ...

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Catalogue(ABC):
    """Its SQL is what SQLite and PostgreSQL have in common."""

    place: str
    """For messages."""

    def __init__(self, key: bytes, master_key: bytes) -> None:
        self._key, self.master_key, self.root = key, master_key, Root(key)
        self.audit = Chain(self.derived_key("audit"), self.derived_key("audit's links"), self.select)

    def append(
        self,
        log: str,
        bodies: Sequence[bytes],
        keys: Mapping[str, bytes],
        small: Mapping[str, bytes],
        lease: Lease | None = None,
        *,
        rule: bool = False,
        redaction: Redaction | None = None,
        deeds: Sequence[Deed | None] = (),
    ) -> int:
        """Commits entries together with their segments' keys and the small segments. Returns the last offset.

        Offsets are given under the write lock, so a log's order is the order of its commits. Nothing is
        committed under a lease that has lapsed. `rule`: the last entry can change what the gate shows.
        `deeds` are what the audit log says of each entry.
        """
        with self.writing(lease) as transaction:
            query = 'SELECT "offset", recorded_at FROM entry WHERE log = $1 ORDER BY "offset" DESC LIMIT 1'
            last, before = next(iter(list(transaction.execute(query, (log,)))), (0, 0))
            # Reads as of a time need a clock that never goes back.
            now, entries = max(time.time_ns() // 1000, before + 1), []
            for offset, body in enumerate(bodies, last + 1):
                entries.append((log, offset, now, *self.sealed(log, offset, body)))
            transaction.executemany("INSERT INTO entry VALUES ($1, $2, $3, $4, $5)", entries)
            if keys:
                self.keep(transaction, keys)
                transaction.executemany("INSERT INTO segment VALUES ($1, $2)", small.items())
            if redaction:
                self._redact(transaction, log, redaction)
            if rule:
                self.note_rule(transaction, last + len(bodies))
            self.audit.add(transaction, [replace(d, offset=n) for n, d in enumerate(deeds, last + 1) if d])
        return int(last) + len(bodies)

    def record(self, deed: Deed) -> None:
        """Audits something that changes neither a log nor a document."""
        with self.writing() as transaction:
            self.audit.add(transaction, [deed])

    def begin_audit(self) -> None:
        """For a hub from before the audit log, which says how much of the journal it does not cover."""
        query = 'SELECT max("offset"), (SELECT count(*) FROM audit) FROM entry WHERE log = $1'
        with self.writing() as transaction:
            [(offset, audited)] = transaction.execute(query, (LOGS[0],))
            if offset and not audited:
                self.audit.add(transaction, [Deed(OWNER, UPGRADE, "the audit log begins", offset=offset)])

    def rows(self, log: str, after: int, known: datetime | None = None) -> list[Row]:
        """`known` is when the entry at `after` was recorded, for a reader who has it."""
        query = """
            SELECT "offset", recorded_at, key, CASE WHEN "offset" > $1 THEN body END
            FROM entry WHERE "offset" >= $1 AND log = $2 ORDER BY 1
        """
        found = self.select(query, after, log)
        if known and (not found or (found[0][0], _moment(found[0][1])) != (after, known)):
            raise DamageError(
                f"{self.place} has lost entries that this process has read. Start the process again."
            )
        rows: list[Row] = []
        for offset, microseconds, wrapped, sealed in found[1:] if known else found:
            if offset != (due := after + len(rows) + 1):
                raise DamageError(f"{self.place} is damaged: entry {due} of the {log} is missing.")
            rows.append(Row(offset, _moment(microseconds), self.opened(log, offset, wrapped, sealed)))
        return rows

    def key(self, name: str) -> bytes:
        for (wrapped,) in self.select("SELECT wrapped FROM key WHERE name = $1", name):
            return self.unwrapped(wrapped, name)
        raise DamageError(f"{self.place} has no key for {name}.")

    def has_key(self, name: str) -> bool:
        return bool(self.select("SELECT 1 FROM key WHERE name = $1", name))

    def lasting_key(self, name: str) -> bytes:
        """The key of that name, made on first use."""
        if not self.has_key(name):
            with self.writing() as transaction:
                self.keep(transaction, {name: new_key()})
        return self.key(name)

    def derived_key(self, name: str) -> bytes:
        """One that every copy of the hub has, however old."""
        return self.root.derived_key(name)

    def key_names(self, start: str) -> set[str]:
        query = "SELECT name FROM key WHERE name >= $1 AND name < $2"
        return {name for (name,) in self.select(query, start, f"{start}~")}

    def destroy(self, names: Sequence[str]) -> None:
        """Drops keys, with any segment of the same name."""
        with self.writing() as transaction:
            self._redact(transaction, "", Redaction({}, names))

    def note_rule(self, transaction: Transaction, offset: int) -> None:  # noqa: B027
        """For readers that cannot open the journal, if the engine has any."""

    @abstractmethod
    def edition(self, *, wait: bool = True) -> int:
        """Differs after anyone has committed anything. Unless it may `wait`, it can raise WouldWaitError."""

    @abstractmethod
    def documents(self, kind: str, name: str | None = None) -> dict[str, bytes]:
        """In the order of their names."""

    def change_document(
        self, kind: str, name: str, changed: Callable[[bytes | None], bytes | None], deed: Deed | None = None
    ) -> bytes | None:
        """The deed is audited in the same commit."""
        with self.writing() as transaction:
            body = changed(self.documents(kind, name).get(name))
            self.put_document(transaction, kind, name, body)
            self.audit.add(transaction, [deed] if deed else [])
        return body

    @abstractmethod
    def put_document(self, transaction: Transaction, kind: str, name: str, body: bytes | None) -> None: ...

    @abstractmethod
    def every_document(self, select: Select) -> Iterable[tuple[str, str, bytes]]:
        """Each one's kind, name and body, but for those that only this engine has."""

    @abstractmethod
    def put_segment(self, transaction: Transaction, name: str, sealed: bytes) -> None:
        """For a copy, which nobody reads yet."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Select]:
        """Reads the tables as of one moment. It holds up no writer, but it does hold up `scrub`."""

    @abstractmethod
    def check_master_key(self) -> None:
        """Raises RotatedError unless it is still the hub's. So does every write."""

    @abstractmethod
    def note_master_key(self, transaction: Transaction, master_key: bytes) -> None:
        """From this commit on, the hub takes no other."""

    @abstractmethod
    def segment(self, name: str) -> tuple[bytes, str]:
        """The sealed segment, and the place that it was in."""

    @abstractmethod
    def staging(
        self, log: str, draft: str, lease: Lease
    ) -> AbstractContextManager[Callable[[str, bytes], None]]:
        """Lets threads store large segments, whose names start with the draft's, ahead of its commit.

        What a failed or killed draft staged is removed. Its keys were never stored, so nobody can read it.
        """

    @abstractmethod
    def lease(self, name: str, *, wait: bool = True) -> AbstractContextManager[Lease]:
        """Raises LockedError if someone has it, unless it may `wait`."""

    @abstractmethod
    def scrub(self, *, rotated: bool = False) -> None:
        """Removes what the engine still holds of dropped keys and segments, and of replaced rows."""

    @abstractmethod
    def check(self) -> None:
        """Raises DamageError if anything but a segment is unsound."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def select(self, query: str, *parameters: str | int) -> list[Any]: ...

    @abstractmethod
    def writing(self, lease: Lease | None = None) -> AbstractContextManager[Transaction]:
        """One durable transaction, which takes the write lock at its start."""

    def rewrap(self, master_key: bytes, deed: Deed) -> None:
        """Puts every key under another master key, in one commit."""

        def again(wrapped: bytes, label: str) -> bytes:
            return seal(master_key, unseal(self.master_key, wrapped, label), label)

        with self.writing() as transaction:

            def select(query: str, *parameters: object) -> list[Any]:
                return list(transaction.execute(query, parameters))

            for page in pages(select, "key", {"name": ""}, "wrapped"):
                rows = [(again(wrapped, name), name) for name, wrapped in page]
                transaction.executemany("UPDATE key SET wrapped = $1 WHERE name = $2", rows)
            for page in pages(select, "entry", {"log": "", '"offset"': 0}, "key"):
                transaction.executemany(
                    'UPDATE entry SET key = $1 WHERE log = $2 AND "offset" = $3',
                    [(again(key, _entry_label(log, offset)), log, offset) for log, offset, key in page],
                )
            self.note_master_key(transaction, master_key)
            self.audit.add(transaction, [deed])
        self.master_key = master_key

    def unwrapped(self, wrapped: bytes, label: str) -> bytes:
        try:
            return unseal(self.master_key, wrapped, label)
        except DamageError:
            self.check_master_key()
            raise

    def sealed(self, log: str, offset: int, body: bytes) -> tuple[bytes, bytes]:
        """An entry's wrapped key, and its body."""
        key, label = new_key(), _entry_label(log, offset)
        return seal(self.master_key, key, label), seal(key, body, label)

    def opened(self, log: str, offset: int, wrapped: bytes, sealed: bytes) -> bytes:
        label = _entry_label(log, offset)
        return unseal(self.unwrapped(wrapped, label), sealed, label)

    def _redact(self, transaction: Transaction, log: str, redaction: Redaction) -> None:
        transaction.executemany(
            'UPDATE entry SET key = $1, body = $2 WHERE log = $3 AND "offset" = $4',
            [(*self.sealed(log, offset, body), log, offset) for offset, body in redaction.bodies.items()],
        )
        for table in ("key", "segment"):
            names = [(name,) for name in redaction.dropped]
            transaction.executemany(f"DELETE FROM {table} WHERE name = $1", names)

    def keep(self, transaction: Transaction, keys: Mapping[str, bytes]) -> None:
        transaction.executemany(_KEEP_KEY, [(name, seal(self.master_key, keys[name], name)) for name in keys])


def pages(select: Select, table: str, start: Mapping[str, object], columns: str) -> Iterator[list[Any]]:
    """A table's primary key and those columns. `start` gives that key a value below any row's."""
    key, after = ", ".join(start), tuple(start.values())
    places = ", ".join(f"${n}" for n in range(1, len(start) + 1))
    query = (
        f"SELECT {key}, {columns} FROM {table} WHERE ({key}) > ({places}) ORDER BY {key} LIMIT {PAGE_ROWS}"
    )
    while page := select(query, *after):
        yield page
        after = page[-1][: len(start)]


def _moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def _entry_label(log: str, offset: int) -> str:
    return f"Entry {offset} of {log}"
