"""All that a catalogue holds, as items that depend on neither its engine nor its master key."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from clew.hub.catalogue import Catalogue, Transaction, pages
from clew.hub.encryption import unseal
from clew.model.errors import DamageError, RedactedError, StorageError


class Item(NamedTuple):
    kind: str
    """entry, audit, document, key or segment."""
    place: tuple[Any, ...]
    """What tells it from others of its kind, in text and numbers."""
    content: bytes


def items(source: Catalogue, progress: Callable[[float], None]) -> Iterator[Item]:
    """As of one moment, and authenticated. Raises RedactedError if a purge takes a segment meanwhile.

    Segments never change, so they are read after the snapshot, which is thus short.
    """
    keys: dict[str, bytes] = {}
    with source.snapshot() as select:
        for page in pages(select, "entry", {"log": "", '"offset"': 0}, "recorded_at, key, body"):
            for log, offset, recorded_at, wrapped, sealed in page:
                yield Item("entry", (log, offset, recorded_at), source.opened(log, offset, wrapped, sealed))
        for page in pages(select, "audit", {"number": -1}, "sealed"):
            yield from (Item("audit", (number,), sealed) for number, sealed in page)
        yield from (
            Item("document", (kind, name), body) for kind, name, body in source.every_document(select)
        )
        for page in pages(select, "key", {"name": ""}, "wrapped"):
            keys |= {name: source.unwrapped(wrapped, name) for name, wrapped in page}
    yield from (Item("key", (name,), key) for name, key in keys.items())
    segments = [name for name in keys if name.endswith(".seg")]
    for done, name in enumerate(segments, 1):
        yield Item("segment", (name,), _segment(source, name, keys[name]))
        progress(done / len(segments))


def fill(target: Catalogue, transaction: Transaction, given: Iterable[Item]) -> None:
    for kind, own in groupby(given, lambda item: item.kind):
        if kind == "entry":
            rows = ((*place, *target.sealed(place[0], place[1], body)) for _, place, body in own)
            transaction.executemany("INSERT INTO entry VALUES ($1, $2, $3, $4, $5)", rows)
        elif kind == "audit":
            transaction.executemany("INSERT INTO audit VALUES ($1, $2)", ((*i.place, i.content) for i in own))
        elif kind == "key":
            target.keep(transaction, {name: key for _, (name,), key in own})
        elif kind == "document":
            for _, (of, name), body in own:
                target.put_document(transaction, of, name, body)
        else:
            for _, (name,), sealed in own:
                target.put_segment(transaction, name, sealed)


def _segment(source: Catalogue, name: str, key: bytes) -> bytes:
    try:
        sealed, _ = source.segment(name)
    except (DamageError, StorageError):
        if source.has_key(name):
            raise
        raise RedactedError("Purges keep rewriting what is being copied. Try again.") from None
    unseal(key, sealed, name)
    return sealed
