"""The columnar store on local files: segments, each of them one block."""

import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import apsw
import polars as pl

from clew.stores import blocks
from clew.stores.batch import Batch
from clew.stores.columnar import ColumnarReader, queries, segments
from clew.stores.columnar.segments import LIVE, Segment
from clew.stores.columnar.table import Table
from clew.stores.sqlite import SqliteStore, select

SCHEMA = """
    CREATE TABLE segments (
        place INTEGER PRIMARY KEY, name TEXT, written_at INTEGER, rows INTEGER, block BLOB
    );
    CREATE TABLE totals (ids INTEGER);
    INSERT INTO totals VALUES (0);
"""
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
    contents = ("SELECT * FROM totals",)

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        super().__init__(folder, key_for)
        self._lock = threading.Lock()
        self._table = Table()

    def close(self) -> None:
        super().close()
        with self._lock:
            self._table = Table()

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        created = (batch.versions == 1).sum()
        ids = connection.execute("UPDATE totals SET ids = ids + ? RETURNING ids", (int(created),)).get
        table, listed = segments.from_batch(batch), _listed(connection)
        kept = _left_alone(listed, len(table), ids)
        if absorbed := [pl.read_parquet(_parquet(connection, segment)) for segment in listed[kept:]]:
            table = segments.latest([*absorbed, pl.DataFrame(table)]).to_arrow()
        dropped = select(connection, "DELETE FROM segments WHERE place >= ? RETURNING block", kept)
        blocks.drop(connection, (block for (block,) in dropped))
        [block] = blocks.keep(connection, [segments.to_parquet(table)])
        connection.execute(
            "INSERT INTO segments VALUES (?, ?, ?, ?, ?)",
            (kept, secrets.token_hex(8), batch.offset, len(table), block),
        )

    def _reader(self, connection: apsw.Connection) -> ColumnarReader:
        return queries.TableReader(cache(partial(self._loaded, connection)))

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        yield from super()._rows(connection)
        # Read afresh, since the table in memory could hide damage on the disk.
        if frames := [pl.read_parquet(_parquet(connection, segment)) for segment in _listed(connection)]:
            live = segments.tidied(segments.latest(frames).filter(LIVE))
            for part in live[sorted(live.columns)].sort("id").iter_slices(DIGEST_ROWS):
                yield hashlib.sha256(part.write_ndjson().encode()).digest()

    def _loaded(self, connection: apsw.Connection) -> Table:
        """The table that the connection sees, for which only segments new to this process are read."""
        listed = _listed(connection)
        with self._lock:
            self._table = self._table.moved_to(listed, partial(_parquet, connection))
            return self._table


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
    query = "SELECT name, written_at, rows FROM segments ORDER BY place"
    return [Segment(*row) for row in select(connection, query)]


def _parquet(connection: apsw.Connection, segment: Segment) -> bytes:
    [(block,)] = select(connection, "SELECT block FROM segments WHERE name = ?", segment.name)
    return blocks.content(connection, block)
