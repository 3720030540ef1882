"""The columnar store on local files: segments, listed in a SQLite file whose commit publishes them."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import apsw
import polars as pl

from clew.hub import database, disk, encryption
from clew.model.changes import ChangeBatch
from clew.model.errors import DamageError
from clew.stores.columnar import ColumnarReader, queries, segments
from clew.stores.columnar.segments import FIXED, LIVE, TEXTS, Segment
from clew.stores.columnar.table import Table
from clew.stores.sqlite import SqliteStore, select
from clew.stores.store import MovedError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SCHEMA = """
    CREATE TABLE segments (
        place INTEGER PRIMARY KEY, name TEXT, written_at INTEGER, rows INTEGER, key BLOB, parquet BLOB
    );
    CREATE TABLE properties (type TEXT, name TEXT, many INTEGER, UNIQUE (type, name));
    CREATE TABLE totals (ids INTEGER);
    INSERT INTO totals VALUES (0);
"""
DECLARE = "INSERT INTO properties VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET many = excluded.many"
# A segment this large is left alone, so that a bulk load writes each row once.
FULL_ROWS = 20_000
# Once there are this many smaller ones, a new segment absorbs those up to so many times its size.
MOST_SMALL, ABSORBED_RATIO = 10, 4
# All segments become one when they hold this many rows for each id.
MOST_ROWS_PER_ID = 1.5
DIGEST_ROWS = 50_000


class EmbeddedColumnar(SqliteStore[ColumnarReader]):
    name = "columnar"
    schema = SCHEMA
    contents = ("SELECT * FROM properties ORDER BY rowid", "SELECT * FROM totals")

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        super().__init__(folder, key_for)
        self._lock = threading.Lock()
        self._table = Table()
        self._duckdb: DuckDBPyConnection | None = None

    def apply(self, batch: ChangeBatch) -> None:
        super().apply(batch)
        # Only now is it safe to remove what was compacted, along with anything that a crash left.
        with self._connection(create=True) as connection, disk.reporting("tidy", _folder(connection)):
            listed = {segment.name for segment in _listed(connection)}
            files = _folder(connection).glob(f"*{segments.SUFFIX}*")
            if (unlisted := [path for path in files if path.name not in listed]) and _made_durable(
                connection
            ):
                for path in unlisted:
                    path.unlink(missing_ok=True)

    def entities(self, type: str | None = None) -> pl.DataFrame:
        while True:
            try:
                with self._view() as connection:
                    return self._entities(connection, type)
            except MovedError:
                continue  # a compaction came between the list and its files

    def close(self) -> None:
        super().close()
        with self._lock:
            self._table, self._duckdb = Table(), None

    def _write(self, connection: apsw.Connection, batch: ChangeBatch) -> None:
        connection.executemany(
            DECLARE,
            [(kind, name, p.many) for kind, named in batch.properties.items() for name, p in named.items()],
        )
        created = (batch.changes.entities["version"] == 1).sum()
        ids = connection.execute("UPDATE totals SET ids = ids + ? RETURNING ids", (int(created),)).get
        frame, listed = segments.from_changes(batch.changes), _listed(connection)
        kept = _left_alone(listed, frame.height, ids)
        if absorbed := [pl.read_parquet(self._parquet(connection, segment)) for segment in listed[kept:]]:
            frame = segments.latest([*absorbed, frame])
        new, parquet = Segment.write(_folder(connection), frame, batch.offset)
        connection.execute("DELETE FROM segments WHERE place >= ?", (kept,))
        connection.execute("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?)", (kept, *astuple(new), parquet))

    def _reader(self, connection: apsw.Connection) -> ColumnarReader:
        return queries.DuckDbReader(partial(self._loaded, connection), self._cursor)

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        yield from super()._rows(connection)
        for part in self._entities(connection, None).iter_slices(DIGEST_ROWS):
            yield hashlib.sha256(part.write_ndjson().encode()).digest()

    def _entities(self, connection: apsw.Connection, type_name: str | None) -> pl.DataFrame:
        frames = [pl.read_parquet(self._parquet(connection, segment)) for segment in _listed(connection)]
        if not frames:
            return pl.DataFrame(schema=dict.fromkeys(FIXED, pl.String))
        frame = segments.latest(frames).filter(LIVE, pl.col("type") == type_name if type_name else True)
        types = set(frame["type"].unique())
        declared = select(connection, "SELECT type, name, many FROM properties ORDER BY rowid")
        many = {name for kind, name, several in declared if several and kind in types}
        names = dict.fromkeys(
            [*(name for kind, name, _ in declared if kind in types), *sorted(frame.columns)]
        )
        filled = [
            name for name in names if name in frame and frame[name].count() and name not in (*FIXED, LIVE)
        ]
        # Whether a column is stored as lists depends on rows that are gone, and must not show.
        single = [n for n in filled if frame.schema[n] == TEXTS and (frame[n].list.len() <= 1).all()]
        frame = frame.select(*FIXED, *filled).with_columns(pl.col(name).list.first() for name in single)
        return segments.with_lists(frame, many.difference(FIXED)).sort("id")

    def _loaded(self, connection: apsw.Connection) -> Table:
        """The table that the connection sees, for which only segments new to this process are read."""
        listed = _listed(connection)
        with self._lock:
            self._table = self._table.moved_to(listed, partial(self._parquet, connection))
            return self._table

    def _parquet(self, connection: apsw.Connection, segment: Segment) -> bytes:
        if segment.key is None:
            return bytes(
                select(connection, "SELECT parquet FROM segments WHERE name = ?", segment.name)[0][0]
            )
        path = _folder(connection) / segment.name
        with disk.reporting("read", path), suppress(FileNotFoundError):
            return encryption.unseal(segment.key, path.read_bytes(), segment.label)
        with self._connection() as latest:
            if segment in _listed(latest):
                raise DamageError(f"{segment.label} is missing.")
        raise MovedError("The columnar store was compacted while it was being read.")

    def _cursor(self) -> "DuckDBPyConnection":
        with self._lock:
            self._duckdb = self._duckdb or queries.connect()
            return self._duckdb.cursor()


def _left_alone(listed: list[Segment], new_rows: int, ids: int) -> int:
    """How many of the segments stay as they are. The rest are compacted into the new one."""
    if sum(segment.rows for segment in listed) + new_rows > ids * MOST_ROWS_PER_ID:
        return 0
    kept, rows = len(listed), new_rows
    if sum(segment.rows < FULL_ROWS for segment in listed) < MOST_SMALL:
        return kept
    while kept and (listed[kept - 1].rows < FULL_ROWS and listed[kept - 1].rows <= rows * ABSORBED_RATIO):
        kept -= 1
        rows += listed[kept].rows
    return kept


def _listed(connection: apsw.Connection) -> list[Segment]:
    return [
        Segment(*row)
        for row in select(connection, "SELECT name, written_at, rows, key FROM segments ORDER BY place")
    ]


def _made_durable(connection: apsw.Connection) -> bool:
    """Sees to it that no power cut can undo the commits so far, unless a reader of the past is in the way."""
    with database.reporting(Path(connection.filename)):
        written, synced = connection.wal_checkpoint()
    return written == synced


def _folder(connection: apsw.Connection) -> Path:
    return Path(connection.filename).parent
