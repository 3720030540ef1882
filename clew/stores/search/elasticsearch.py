"""The search store on Elasticsearch or OpenSearch.

A batch first copies the versions that it replaces, then writes the new ones, and moves the head last. A
query filters by its offset, so it sees nothing of a batch that is unfinished or later.
"""

import copy
import hashlib
import json
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Self

from clew.model.errors import DamageError
from clew.stores.batch import Batch
from clew.stores.search import SearchReader, documents
from clew.stores.search.cluster import BULK_ITEMS, CONFLICT, Cluster, Json, RefusedError
from clew.stores.search.documents import ENTITY, HEAD, SWEEP, Head, up_to, visible_at
from clew.stores.search.fields import Field
from clew.stores.search.indexes import REPLICA, STORE, Indexes, writable
from clew.stores.search.lexicon import Speller
from clew.stores.search.querying import Reader
from clew.stores.store import MovedError, Owner

# An offset can be read for this long after the store has passed it, and for about twice as long at most.
KEPT_SECONDS = 75


@dataclass(frozen=True)
class _Sweep:
    floor: int = 0
    """No offset below this can be read."""
    swept: int = 0
    """The versions that were replaced up to this offset are gone."""
    mark: int = 0
    """The next floor, which the store had reached by `marked_at`."""
    marked_at: float = 0


@dataclass(frozen=True)
class _State:
    index: str = ""
    """Empty if there is none to use."""
    head: Head = field(default_factory=Head)
    sweep: _Sweep = field(default_factory=_Sweep)
    sweep_as_read: Json = field(default_factory=dict)


class _Words:
    """The spellable terms of one index, which only grow."""

    def __init__(self, cluster: Cluster, index: str) -> None:
        self._cluster, self.index = cluster, index
        self._lock = threading.Lock()
        self._read = 0
        self._terms: set[str] = set()
        self._speller = Speller()

    def new(self, head: Head, terms: Iterable[str]) -> list[str]:
        with self._lock:
            self._catch_up(head)
            return sorted(sorted(set(terms) - self._terms), key=len)

    def near(self, head: Head, word: str, most_edits: int) -> list[tuple[str, int]]:
        with self._lock, _unless_replaced():
            self._catch_up(head)
            return self._speller.near(word, most_edits)

    def _catch_up(self, head: Head) -> None:
        if self._read < head.last_words:
            unread = {"range": {"spelt": {"gt": self._read, "lte": head.last_words}}}
            for hit in self._cluster.scan(self.index, unread, "spelt"):
                terms = hit["_source"]["words"].split()
                self._terms.update(terms)
                self._speller.add(terms)
                self._read = hit["_source"]["spelt"]


class ServerSearch:
    name = "search"

    def __init__(self, url: str, owner: Owner) -> None:
        self._cluster = Cluster(url)
        self.server: str | None = self._cluster.server
        self._indexes = Indexes(self._cluster, owner.id)
        self._aside: str | None = None
        """The index of a replica or a successor, which the alias does not lead to."""
        self._words = _Words(self._cluster, "")

    def offset(self) -> int:
        """Also sweeps a little when that is due, so that past versions go even if no more batches come."""
        state = self._state()
        self._sweep(state, wholly=False)
        return state.head.offset

    def apply(self, batch: Batch) -> None:
        state = self._state()
        if batch.offset > state.head.offset + 1:
            raise MovedError(f"The search store is at {state.head.offset}, too early for {batch.offset}.")
        if batch.offset <= state.head.offset:
            return
        if not state.index:
            state = self._start()
        self._sweep(state, wholly=True)
        with _unless_replaced():
            head = state.head if batch.entities.is_empty() else self._write(state, batch)
            moved = documents.item(HEAD, batch.offset, vars(replace(head, offset=batch.offset)))
            self._cluster.bulk(writable(state.index), [moved])

    @contextmanager
    def reading(self, offset: int) -> Iterator[SearchReader]:
        state = self._state()
        if not state.sweep.floor <= offset <= state.head.offset:
            raise MovedError(f"The search store is at offset {state.head.offset}, and the query at {offset}.")

        def ask(body: Json) -> Json:
            with _unless_replaced():
                return self._cluster.search(state.index, body)

        yield Reader(ask, partial(self._words_of(state).near, state.head), state.head, offset)

    def digest(self) -> str:
        """Of what a query at the head can see. Which past versions are left depends on the time."""
        state = self._state()
        digest, last = hashlib.sha256(json.dumps(vars(state.head)).encode()), None
        if state.index:
            offset = state.head.offset
            with _unless_replaced():
                self._cluster.refresh(state.index)
                for query, order in (visible_at(offset), "entity"), (up_to("spelt", offset), "spelt"):
                    for hit in self._cluster.scan(state.index, query, order):
                        hit["_source"].pop("until", None)
                        if hit["_source"] != last:  # an unfinished batch can have left a copy
                            digest.update(json.dumps(last := hit["_source"], sort_keys=True).encode())
        return digest.hexdigest()

    @contextmanager
    def replica(self) -> Iterator[Self]:
        self._indexes.remove_unused(REPLICA)
        with self._beside(REPLICA) as (replica, _):
            yield replica

    @contextmanager
    def successor(self) -> Iterator[Self]:
        self._indexes.remove_unused()
        with self._beside(STORE) as (built, index):
            yield built
            with _unless_replaced():
                self._indexes.use(index)

    def clear(self) -> None:
        for index in self._indexes.in_use():
            self._indexes.remove(index)
        self._indexes.remove_unused()

    def close(self) -> None:
        if not self._aside:
            self._cluster.close()

    @contextmanager
    def _beside(self, kind: str) -> Iterator[tuple[Self, str]]:
        other = copy.copy(self)
        other._aside = index = self._indexes.create(kind)
        try:
            yield other, index
        finally:
            self._indexes.abandon(index)

    def _state(self) -> _State:
        try:
            head, sweep = self._cluster.documents(
                self._aside or self._cluster.prefix, [HEAD, SWEEP], short=True
            )
        except RefusedError as refusal:
            if refusal.index_is_missing:
                return _State()
            raise
        if not self._indexes.is_usable(index := head["_index"]):
            return _State()
        try:
            held = Head(**head.get("_source", {}))
            held = replace(held, fields=tuple(documents.frozen(Field(*parts)) for parts in held.fields))
            return _State(index, held, _Sweep(**sweep.get("_source", {})), sweep)
        except TypeError:
            raise DamageError(f"The index {index} at {self.server} is damaged.") from None

    def _start(self) -> _State:
        if self._aside:
            raise MovedError("Another rebuild has removed the search index that was being built.")
        for index in self._indexes.in_use():
            if self._indexes.is_usable(index):  # another writer has just made it
                return _State(index)
            self._indexes.remove(index)
        return _State(self._indexes.create(STORE, in_use=True))

    def _words_of(self, state: _State) -> _Words:
        if (words := self._words).index != state.index:
            words = self._words = _Words(self._cluster, state.index)
        return words

    def _write(self, state: _State, batch: Batch) -> Head:
        """Stores all but the head, and gives the head's fields and words."""
        cluster, index, offset = self._cluster, state.index, batch.offset
        known = [ENTITY + id for id in batch.ids_where(batch.versions > 1)]
        for start in range(0, len(known), BULK_ITEMS):
            held = (
                found.get("_source") for found in cluster.documents(index, known[start : start + BULK_ITEMS])
            )
            past = [documents.past_item(old, offset) for old in held if old and old["since"] < offset]
            cluster.bulk(writable(index), past)

        fields = list(state.head.fields)
        items, words = documents.entity_items(batch, fields)
        if new := self._words_of(state).new(state.head, words):
            items.append(documents.item(f"words:{offset}", offset, {"spelt": offset, "words": " ".join(new)}))
        cluster.bulk(writable(index), items)
        cluster.refresh(index)
        return Head(offset, tuple(fields), offset if new else state.head.last_words)

    def _sweep(self, state: _State, *, wholly: bool) -> None:
        """Deletes past versions that no query may still need. Any process may, at any time."""
        sweep, now = state.sweep, time.time()
        if sweep.swept < state.head.offset and abs(now - sweep.marked_at) >= KEPT_SECONDS:
            with suppress(RefusedError):  # as when the disk is full, and then a later call does it
                self._raise_floor(state, now, wholly=wholly)

    def _raise_floor(self, state: _State, now: float, *, wholly: bool) -> None:
        sweep, index = state.sweep, state.index
        as_read: Json | None = state.sweep_as_read
        if sweep.floor < sweep.mark:  # queries are told before anything goes
            as_read = self._note(index, state.sweep_as_read, sweep := replace(sweep, floor=sweep.mark))
        if as_read is None:
            return
        if sweep.swept < sweep.floor:
            page = {"query": up_to("until", sweep.floor), "size": BULK_ITEMS, "_source": False}
            while hits := self._cluster.search(index, page)["hits"]["hits"]:
                deletes = [f"{json.dumps({'delete': {'_id': hit['_id']}})}\n".encode() for hit in hits]
                self._cluster.bulk(writable(index), deletes)
                self._cluster.refresh(index)
                if not wholly and len(hits) == BULK_ITEMS:
                    return
        self._note(index, as_read, _Sweep(sweep.floor, sweep.floor, state.head.offset, now))

    def _note(self, index: str, as_read: Json, sweep: _Sweep) -> Json | None:
        """None if another process has written it since it was read."""
        guard = {"op_type": "create"}
        if "_seq_no" in as_read:
            guard = {"if_seq_no": str(as_read["_seq_no"]), "if_primary_term": str(as_read["_primary_term"])}
        path = f"{writable(index)}/_doc/{SWEEP}"
        try:
            written: Json = self._cluster.request(
                "PUT", path, asdict(sweep), short=False, require_alias="true", **guard
            )
        except RefusedError as refusal:
            if refusal.status == CONFLICT:
                return None
            raise
        return written


@contextmanager
def _unless_replaced() -> Iterator[None]:
    try:
        yield
    except RefusedError as refusal:
        if refusal.index_is_missing:
            raise MovedError("The search store has just been rebuilt or cleared.") from None
        raise
