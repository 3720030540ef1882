"""The relational store on PostgreSQL. Its versions only ever grow, so it can show any past offset."""

import hashlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from datetime import datetime
from typing import Any, Self

import numpy as np
from psycopg import errors

from clew.hub.postgres import Connection, Postgres
from clew.model.errors import DamageError, StorageError
from clew.stores.batch import Batch
from clew.stores.cache import DECODED
from clew.stores.frames import Integers
from clew.stores.relational import RelationalReader, tables
from clew.stores.relational.generations import LOCKS, Generations, Position, Role, hold
from clew.stores.relational.pages import PAGE_ENTITIES, Page
from clew.stores.relational.reader import PagedReader, written
from clew.stores.relational.tables import INDEXED_BYTES, ROW_BITS, Rows
from clew.stores.relational.views import Views
from clew.stores.sqlite import REBUILD, microseconds
from clew.stores.store import MovedError, Owner

# Up to this many entities go in one statement. COPY takes two round trips for each table.
FEW_ENTITIES = 64
PAGES_AT_ONCE = 256
# A look-up of so few keys brings their pages along, which saves a round trip.
FEW_KEYS = 10

_ADVANCE = """
    UPDATE relational SET applied = $1::bigint
    WHERE generation = {g} AND role IS NOT NULL AND applied = $1::bigint - 1
"""
_INSERTIONS = {table: f"{sql} WHERE EXISTS (TABLE advanced)" for table, sql in tables.insertions(3).items()}
_INSERTIONS["entities"] += " ON CONFLICT (id) DO UPDATE SET type = excluded.type, chosen = excluded.chosen"
# A crash can undo a commit that did not wait for the disk, but with its offset, and the log has the batch.
_WRITE_FEW = f"""
    WITH advanced AS ({_ADVANCE} AND (SELECT pg_try_advisory_xact_lock({LOCKS}, {{g}})) RETURNING applied),
        gone AS (DELETE FROM entities_{{g}} WHERE id = ANY($2::text[]) AND EXISTS (TABLE advanced)),
        {", ".join(f"{table} AS ({sql})" for table, sql in _INSERTIONS.items())}
    SELECT set_config('synchronous_commit', 'off', true) FROM advanced
"""
_MATCHING = f"substr(key, 1, {INDEXED_BYTES}) = substr(wanted, 1, {INDEXED_BYTES}) AND key = wanted"
_AS_OF = f"""
    least($2::bigint, (
        SELECT position << {ROW_BITS} FROM batches_{{g}} WHERE recorded_at > $3::bigint
        ORDER BY recorded_at, position LIMIT 1
    ))
"""
_LATEST = f"""
    SELECT wanted, number FROM unnest($1::bytea[]) wanted, LATERAL (
        SELECT number FROM {{index}}_{{g}} WHERE {_MATCHING} AND number < {_AS_OF}
        ORDER BY number DESC LIMIT 1
    ) latest
"""
_LATEST_WITH_PAGES = f"""
    SELECT wanted, number, content, recorded_at, properties, restricted FROM ({_LATEST}) found
    LEFT JOIN pages_{{g}} ON page = number / {PAGE_ENTITIES}
    LEFT JOIN batches_{{g}} ON position = number >> {ROW_BITS}
"""
_VERSIONS = f"SELECT number FROM unnest($1::bytea[]) wanted JOIN ids_{{g}} ON {_MATCHING} WHERE number < $2"
_LATEST_OF_ALL = """
    SELECT string_agg(int8send(number), '')
    FROM (SELECT max(number) AS number FROM ids_{g} WHERE number < $1 GROUP BY key) latest
"""
_PAGES = f"""
    SELECT content, recorded_at, properties, restricted
    FROM pages_{{g}} JOIN batches_{{g}} ON position = (page * {PAGE_ENTITIES}) >> {ROW_BITS}
    WHERE page = ANY($1::bigint[]) ORDER BY page
"""


class PostgresRelational:
    name = "relational"

    def __init__(self, url: str, owner: Owner) -> None:
        self._database = Postgres(url)
        self.server: str | None = self._database.shown
        self.generations = Generations(self._database, owner.id)
        self.views = Views(self.generations)
        self._beside: int | None = None
        """Its generation, if it is not the live store."""
        self._last_written: int | None = None
        self.mark = object()
        """Names its pages in the cache."""

    def offset(self) -> int:
        return self.position().applied

    def position(self) -> Position:
        if self._beside is None:
            return self.generations.live()
        if (applied := self.generations.applied(self._beside)) is None:
            raise self._overtaken()
        return Position(self._beside, applied)

    def apply(self, batch: Batch) -> None:
        rows = Rows.of(batch)
        if self._last_written and batch.entities.height <= FEW_ENTITIES:
            query = _WRITE_FEW.replace("{g}", str(self._last_written))
            # Whatever keeps this from working, the long way finds out.
            with suppress(errors.UndefinedTable, errors.UndefinedColumn, errors.IntegrityError):
                if self._database.select(query, batch.offset, rows.gone, *rows.parameters()):
                    return
        while (position := self.position()).applied < batch.offset:
            if batch.offset > position.applied + 1:
                raise MovedError(
                    f"The relational store is at {position.applied}, too early for {batch.offset}."
                )
            with self._reporting(), self._database.connection() as connection, connection.transaction():
                copied = _copy(connection, position.generation, batch.offset, rows)
            if copied:
                break
        self._last_written = position.generation

    @contextmanager
    def reading(self, offset: int) -> Iterator[RelationalReader]:
        yield _Reader(self, offset)

    def digest(self) -> str:
        _, found = self.select(self.position().generation, 0, tables.DIGEST)
        return hashlib.sha256(ascii(found).encode()).hexdigest()

    def replica(self) -> AbstractContextManager[Self]:
        return self._another("replica")

    @contextmanager
    def successor(self) -> Iterator[Self]:
        with self._another("successor") as built:
            yield built
            if not self.generations.promote(built.position().generation):
                raise self._overtaken()

    def clear(self) -> None:
        with self.successor():
            pass

    def close(self) -> None:
        if self._beside is None:
            self._database.close()

    def reached(self, offset: int) -> int:
        """The generation that can show the offset."""
        generation, applied = self.position()
        if applied < offset:
            raise MovedError(f"The relational store is at offset {applied}, and the query at {offset}.")
        return generation

    def select(self, generation: int, offset: int, query: str, *parameters: object) -> tuple[int, list[Any]]:
        """The rows, after the generation that gave them: a later one, if a rebuild has dropped this."""
        with self._reporting():
            while True:
                try:
                    sql = query.replace("{g}", str(generation))
                    return generation, self._database.select(sql, *parameters)
                except errors.UndefinedTable:
                    if generation == (generation := self.reached(offset)):
                        raise

    @contextmanager
    def _another(self, role: Role) -> Iterator[Self]:
        other = copy(self)
        other._beside = other._last_written = generation = self.generations.create(role)
        try:
            yield other
        finally:
            with suppress(StorageError):  # then the next of its role does it
                self.generations.discard(generation)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """The server's own words can quote a row."""
        try:
            yield
        except (errors.UndefinedTable, errors.UndefinedColumn, errors.IntegrityError):
            raise _damage(self) from None

    def _overtaken(self) -> StorageError:
        return StorageError(f"Another process has taken over this work on {self.server}.")


class _Reader(PagedReader):
    """Holds no connection between its reads."""

    def __init__(self, store: PostgresRelational, offset: int) -> None:
        self._store, self._offset, self._end = store, offset, (offset + 1) << ROW_BITS
        self._generation = store.reached(offset)

    def _latest(self, name: str, keys: Collection[str], as_of: datetime | None) -> dict[str, int]:
        if not keys:
            return {}
        query = _LATEST_WITH_PAGES if len(keys) <= FEW_KEYS else _LATEST
        found = self._select(query.replace("{index}", name), _encoded(keys), self._end, microseconds(as_of))
        for _, number, *page in found:
            if page and page[0] is not None:
                self._kept(number // PAGE_ENTITIES, page)
        return {key.decode(): number for key, number, *_ in found}

    def _latest_of_all(self) -> Integers:
        [(numbers,)] = self._select(_LATEST_OF_ALL, self._end)
        return np.sort(np.frombuffer(numbers or b"", ">i8").astype(np.int64))

    def _versions(self, ids: Collection[str]) -> Iterable[int]:
        return [number for (number,) in self._select(_VERSIONS, _encoded(ids), self._end)] if ids else []

    def _pages(self, wanted: list[int]) -> Iterator[Page]:
        for start in range(0, len(wanted), PAGES_AT_ONCE):
            pages: dict[int, Any] = {
                n: DECODED.get(self._key(n)) for n in wanted[start : start + PAGES_AT_ONCE]
            }
            if missing := [number for number, page in pages.items() if page is None]:
                if len(found := self._select(_PAGES, missing)) != len(missing):
                    raise _damage(self._store)
                pages |= {n: self._kept(n, page) for n, page in zip(missing, found, strict=True)}
            yield from (Page(content, written(*batch)) for content, *batch in pages.values())

    def _key(self, page: int) -> Hashable:
        return self._store.mark, self._generation, page

    def _kept(self, number: int, page: Sequence[Any]) -> Sequence[Any]:
        return DECODED.keep(self._key(number), page, len(page[0]))

    def _select(self, query: str, *parameters: object) -> list[Any]:
        self._generation, rows = self._store.select(self._generation, self._offset, query, *parameters)
        return rows


def _copy(connection: Connection, generation: int, offset: int, rows: Rows) -> bool:
    """False if another writer came first, or the generation has been retired."""
    hold(connection, generation)
    if not connection.execute(_ADVANCE.format(g=generation), (offset,)).rowcount:
        return False
    if rows.replaced:
        connection.execute(f"DELETE FROM entities_{generation} WHERE id = ANY($1::text[])", (rows.replaced,))
    for table in tables.TABLES:
        with connection.cursor().copy(f"COPY {table}_{generation} FROM STDIN (FORMAT binary)") as copying:
            for piece in rows.copied(table):
                copying.write(piece)
    return True


def _encoded(keys: Collection[str]) -> list[bytes]:
    return [key.encode(errors="surrogatepass") for key in set(keys)]


def _damage(store: PostgresRelational) -> DamageError:
    return DamageError(
        f"The relational store in {store.server} is damaged: its tables were changed.{REBUILD}"
    )
