"""The graph store on Neo4j: whose it is, which generation of it is live, and how far that has come."""

import copy
import hashlib
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Literal, NamedTuple, Self, TypeAlias

from clew.model.errors import ClewError, DamageError, StorageError
from clew.stores.batch import Batch
from clew.stores.graph import GraphReader, digest, layout, writing
from clew.stores.graph.bolt import Bolt
from clew.stores.graph.layout import LOCKED, STORE, Kinds, kinds_uid, nodes_of
from clew.stores.graph.reading import Neo4jReader
from clew.stores.sqlite import REBUILD
from clew.stores.store import MovedError, Owner

Role: TypeAlias = Literal["live", "successor", "replica"]

# Before the names that a replica draws, so that nobody who queries Neo4j counts an entity twice.
REPLICA_PREFIX = "Clew_"

STATE = f"""
    MATCH {STORE}
    WITH store.hub AS hub, store[$role] AS id
    OPTIONAL MATCH (generation:Clew_Generation {{clew_uid: id}})
    RETURN hub, id, generation {{.*}}, head(COLLECT {{
        MATCH (kinds:Clew_Kinds)
        WHERE id <= kinds.clew_uid <= id + $uid
        RETURN kinds.kinds ORDER BY kinds.clew_uid DESC LIMIT 1
    }})
"""
CLAIM = f"MERGE {STORE} ON CREATE SET store.hub = $hub, store.writes = 0"
BEGIN = f"""
    {LOCKED} WHERE store.hub = $hub AND coalesce(store[$role], '') = $replaced
    CREATE (:Clew_Generation {{clew_uid: $generation, format: $format, offset: 0, parts: 0}})
    SET store[$role] = $generation
"""
PROMOTE = f"""
    {LOCKED} WHERE $generation IN [store.successor, store.live]
    SET store.live = $generation, store.successor = nullIf(store.successor, $generation)
    RETURN true
"""
RETIRE = f"{LOCKED} WHERE store[$role] = $generation SET store[$role] = null"
RETIRED = f"""
    {LOCKED} WHERE store.hub = $hub
    MATCH (generation:Clew_Generation)
    WHERE NOT coalesce(generation.clew_uid IN [store.live, store.successor, store.replica], false)
    RETURN generation.clew_uid
"""
# Relationships go first, and from their start, since more can lead to one node than a transaction holds.
REMOVE = [
    f"{nodes_of('Clew_Entity')} CALL (node) {{ MATCH (node)-[tie]->() DELETE tie }} IN TRANSACTIONS",
    *(
        f"{nodes_of(label)} CALL (node) {{ DETACH DELETE node }} IN TRANSACTIONS"
        for label in (*layout.DATA_LABELS, "Clew_Generation")
    ),
]


class _State(NamedTuple):
    generation: str = ""
    """None has been begun if it is empty."""
    current: bool = False
    """It has today's format."""
    offset: int = 0
    part_entities: int | None = None
    """Of the next batch, if some of that is written."""
    kinds: str | None = None


class Neo4jGraph:
    name = "graph"

    def __init__(self, url: str, owner: Owner) -> None:
        self._bolt, self._hub = Bolt(url), owner.id
        self.server: str | None = self._bolt.shown
        self._role: Role = "live"
        self._own: str | None = None
        """The generation of a successor or replica. The live store follows whichever is live."""

    def offset(self) -> int:
        return self._state().offset

    def apply(self, batch: Batch) -> None:
        state = self._state(batch.offset - 1)
        if batch.offset > state.offset + 1:
            raise MovedError(f"The graph store is at {state.offset}, too early for {batch.offset}.")
        if not state.current:
            state = self._begin(state)
        if batch.offset > state.offset:
            writer = writing.Writing(self._bolt, state.generation, self._prefix, _kinds(state), batch)
            finished = writer.finish(state.part_entities or writing.PART_ENTITIES)
            if not finished and self.offset() < batch.offset:
                raise MovedError("The graph store was replaced while it was written.")

    @contextmanager
    def reading(self, offset: int) -> Iterator[GraphReader]:
        state = self._state(offset)
        if state.offset < offset:
            raise MovedError(f"The graph store is at offset {state.offset}, and the query at {offset}.")
        yield Neo4jReader(self._bolt, state.generation, offset, _kinds(state))

    def digest(self) -> str:
        state = self._state()
        if state.part_entities:
            raise StorageError("The graph store is partway through a batch. Let it catch up, and try again.")
        total = digest.total(self._bolt, state.generation, self._prefix) if state.current else 0
        return hashlib.sha256(f"{state.offset} {total}".encode()).hexdigest()

    def replica(self) -> AbstractContextManager[Self]:
        return self._beside("replica")

    @contextmanager
    def successor(self) -> Iterator[Self]:
        with self._beside("successor") as built:
            yield built
            if not self._bolt.run(PROMOTE, generation=built._own):
                raise MovedError("Another rebuild of the graph store has taken this one's place.")

    def clear(self) -> None:
        self._begin(self._state())

    def close(self) -> None:
        if self._role == "live":  # the others borrow its connections
            self._bolt.close()

    @property
    def _prefix(self) -> str:
        return REPLICA_PREFIX if self._role == "replica" else ""

    def _state(self, kinds_at: int = 0) -> _State:
        found = self._bolt.run(STATE, role=self._role, uid=kinds_uid(kinds_at))
        hub, id, generation, kinds = found[0] if found else (self._hub, None, None, None)
        if hub != self._hub:
            raise StorageError(
                f"{self.server} holds the graph of another hub. Give each hub a database of its own."
            )
        if self._own and self._own != id:
            raise MovedError(f"Another {self._role} of the graph store has taken this one's place.")
        if not generation or generation["format"] < layout.FORMAT:
            return _State(id or "")
        if generation["format"] > layout.FORMAT:
            raise StorageError(f"A later version of Clew wrote the graph in {self.server}. Upgrade this one.")
        return _State(id or "", True, generation["offset"], generation.get("part_entities"), kinds)

    def _begin(self, replaced: _State) -> _State:
        """Starts an empty generation, unless another writer has done so since that state was read."""
        for constraint in layout.CONSTRAINTS:
            self._bolt.run(constraint)
        self._bolt.run(CLAIM, hub=self._hub)
        new = f"{secrets.token_hex(4)}:"
        self._bolt.run(
            BEGIN,
            hub=self._hub,
            role=self._role,
            replaced=replaced.generation,
            generation=new,
            format=layout.FORMAT,
        )
        self._own = None if self._role == "live" else new
        self._sweep()
        return self._state()

    @contextmanager
    def _beside(self, role: Role) -> Iterator[Self]:
        other = copy.copy(self)
        other._role, other._own = role, None
        other.clear()
        try:
            yield other
        except BaseException:
            with suppress(ClewError):  # the next one removes it
                other._retire()
            raise
        other._retire()

    def _retire(self) -> None:
        self._bolt.run(RETIRE, role=self._role, generation=self._own)
        self._sweep()

    def _sweep(self) -> None:
        """Removes each generation that is out of use, whoever left it."""
        for (generation,) in self._bolt.run(RETIRED, hub=self._hub):
            for statement in REMOVE:
                self._bolt.run(statement, generation=generation)


def _kinds(state: _State) -> Kinds:
    try:
        return Kinds.of(state.kinds)
    except (ValueError, TypeError):
        raise DamageError(f"The graph store is damaged: its kinds cannot be read.{REBUILD}") from None
