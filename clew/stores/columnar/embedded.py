"""The columnar store on local files: segments, each of them one block."""

import secrets
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import apsw

from clew.stores import blocks
from clew.stores.batch import Batch
from clew.stores.columnar import ColumnarReader, compaction, queries, segments
from clew.stores.columnar.segments import Segment
from clew.stores.columnar.table import Table
from clew.stores.sqlite import SqliteStore, select

SCHEMA = """
    CREATE TABLE segments (
        place INTEGER PRIMARY KEY, name TEXT, written_at INTEGER, rows INTEGER, block BLOB
    );
    CREATE TABLE totals (ids INTEGER);
    INSERT INTO totals VALUES (0);
"""


class EmbeddedColumnar(SqliteStore[ColumnarReader]):
    name = "columnar"
    schema = SCHEMA
    contents = ()

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        super().__init__(folder, key_for)
        self._lock = threading.Lock()
        self._table = Table()

    def close(self) -> None:
        super().close()
        with self._lock:
            self._table = Table()

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        created = compaction.created(batch)
        ids = connection.execute("UPDATE totals SET ids = ids + ? RETURNING ids", (created,)).get
        kept, table = compaction.next_segment(_listed(connection), batch, ids, partial(_parquet, connection))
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
        [(ids,)] = select(connection, "SELECT ids FROM totals")
        # Read afresh, since the table in memory could hide damage on the disk.
        return segments.digested(ids, [_parquet(connection, segment) for segment in _listed(connection)])

    def _loaded(self, connection: apsw.Connection) -> Table:
        """The table that the connection sees, for which only segments new to this process are read."""
        listed = _listed(connection)
        with self._lock:
            self._table = self._table.moved_to(listed, partial(_parquet, connection))
            return self._table


def _listed(connection: apsw.Connection) -> list[Segment]:
    query = "SELECT name, written_at, rows FROM segments ORDER BY place"
    return [Segment(*row) for row in select(connection, query)]


def _parquet(connection: apsw.Connection, segment: Segment) -> bytes:
    [(block,)] = select(connection, "SELECT block FROM segments WHERE name = ?", segment.name)
    return blocks.content(connection, block)
