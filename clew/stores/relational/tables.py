"""The tables of a relational store on PostgreSQL, and a batch as their rows.

In SQL, `{g}` stands for the number of a generation: one set of these tables.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from clew.stores.batch import Batch
from clew.stores.columnar import segments
from clew.stores.frames import Integers, integers, listed, pieces, side_by_side, texts
from clew.stores.relational import pages
from clew.stores.relational.pages import PAGE_ENTITIES
from clew.stores.relational.reader import IDS, ORIGINS, heading, origin_keys

Column: TypeAlias = "Integers | pa.Array"

# Changes whenever these tables or the pages do. A store of an earlier format counts as empty.
FORMAT = 1
ROW_BITS = 32  # a version's number is its batch's offset, and then its row in that batch
INDEXED_BYTES = 256  # of a key. A record's id can be longer than an index entry.
TABLES = {
    "batches": {"position": "bigint", "recorded_at": "bigint", "properties": "text", "restricted": "text"},
    "pages": {"page": "bigint", "content": "bytea"},
    IDS: {"key": "bytea", "number": "bigint"},
    ORIGINS: {"key": "bytea", "number": "bigint"},
    "entities": {"id": "text", "type": "text", "chosen": "jsonb"},
}
_TUNING = f"""
    ALTER TABLE batches_{{g}} ADD PRIMARY KEY (position);
    CREATE INDEX ON batches_{{g}} (recorded_at, position);
    ALTER TABLE pages_{{g}} ADD PRIMARY KEY (page), ALTER content SET STORAGE EXTERNAL;
    CREATE INDEX ON ids_{{g}} (substr(key, 1, {INDEXED_BYTES}), number);
    CREATE INDEX ON origins_{{g}} (substr(key, 1, {INDEXED_BYTES}), number);
    -- With statistics, the estimates in an analyst's EXPLAIN would depend on hidden values.
    ALTER TABLE entities_{{g}} ALTER id TYPE text COLLATE "C", ADD PRIMARY KEY (id),
        ALTER chosen SET STATISTICS 0;
"""
CREATE = (
    "".join(
        f"CREATE TABLE {table}_{{g}} ({', '.join(f'{name} {kind} NOT NULL' for name, kind in own.items())});"
        for table, own in TABLES.items()
    )
    + _TUNING
)
DROP = f"DROP TABLE IF EXISTS {', '.join(f'{table}_{{g}}' for table in TABLES)}"
# A sum of the rows' hashes depends on no order, so nothing is sorted, and nothing leaves the server.
_SUM = "sum(('x' || encode(substr(sha256(record_send(t)), 1, 8), 'hex'))::bit(64)::bigint)"
DIGEST = "SELECT applied, {} FROM relational WHERE generation = {{g}}".format(
    ", ".join(f"(SELECT count(*) || ' ' || {_SUM} FROM {table}_{{g}} t)" for table in TABLES)
)
_COPY_START, _COPY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_JSONB_VERSION = b"\1"


@dataclass(frozen=True)
class Rows:
    columns: dict[str, list[Column]]
    """As in TABLES."""
    replaced: list[str]
    """The ids that may have a row in `entities` already."""
    gone: list[str]

    @classmethod
    def of(cls, batch: Batch) -> "Rows":
        if batch.entities.is_empty():
            return cls({table: [listed([])] * len(own) for table, own in TABLES.items()}, [], [])
        numbers = (batch.offset << ROW_BITS) + np.arange(batch.entities.height)
        recorded_at, *described = heading(batch)
        columns = {
            "batches": [
                np.array([batch.offset]),
                np.array([recorded_at]),
                *(listed([text.encode()]) for text in described),
            ],
            "pages": [numbers[::PAGE_ENTITIES] // PAGE_ENTITIES, listed(pages.encode(batch))],
            IDS: [batch.ids, numbers],
            ORIGINS: [origin_keys(batch), numbers[integers(batch.records["entity"])]],
            "entities": _entities(batch),
        }
        gone = batch.ids_where(~batch.entities["live"].to_numpy())
        return cls(columns, batch.ids_where(batch.versions > 1), gone)

    def parameters(self) -> Iterator[list[Any]]:
        """An array for each column, as `insertions` takes them."""
        for table, own in TABLES.items():
            for kind, column in zip(own.values(), self.columns[table], strict=True):
                items = column.tolist()
                yield [item.decode() for item in items] if kind in ("text", "jsonb") else items

    def copied(self, table: str) -> Iterator[bytes | memoryview]:
        """In the binary format of COPY."""
        import pyarrow.compute as pc

        columns = self.columns[table]
        each = np.arange(len(columns[0]) + 1)
        yield _COPY_START
        if len(columns[0]):
            fields = [listed([struct.pack(">h", len(columns))])[0]]
            for kind, column in zip(TABLES[table].values(), columns, strict=True):
                field = pieces(column.astype(">i8"), each) if kind == "bigint" else column
                if kind == "jsonb":
                    field = side_by_side([listed([_JSONB_VERSION])[0], field], b"")
                fields += [pieces(integers(pc.binary_length(field)).astype(">i4"), each), field]
            rows = side_by_side(fields, b"")
            yield memoryview(rows.buffers()[2]).cast("B")[: rows.total_values_length]
        yield _COPY_END


def insertions(first: int) -> dict[str, str]:
    """By table, an INSERT of arrays, which are the parameters from that one on."""
    places = count(first)
    arrays = {
        table: ", ".join(f"${next(places)}::{kind}[]" for kind in own.values())
        for table, own in TABLES.items()
    }
    return {table: f"INSERT INTO {table}_{{g}} SELECT * FROM unnest({own})" for table, own in arrays.items()}


def _entities(batch: Batch) -> list[Column]:
    """The live ones. `chosen` is the row that the columnar store has, so both give the same answers."""
    table = segments.from_batch(batch)
    filled = [name for name in table.column_names if table[name].null_count < len(table)]
    fields = [name for name in filled if name not in ("id", segments.LIVE)]
    chosen = (
        pl.struct(fields)
        .struct.json_encode()
        # The first field is the type, which is never null. Within a text, a quote follows a backslash.
        .str.replace_all(r',"[A-Za-z0-9_/.-]+":null', "")
        # PostgreSQL has no NUL in a text. An escaped backslash is matched so that it starts no escape.
        .str.replace_all(r"((?:\\\\)+)|\\u0000", "$1")
    )
    live = pl.DataFrame(table.select(filled)).lazy().filter(segments.LIVE)
    return [texts(column) for column in live.select("id", "type", chosen=chosen).collect()]
