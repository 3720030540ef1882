"""Decides which segments a new one absorbs, so that there are few of them and few replaced rows."""

from collections.abc import Callable, Sequence

import polars as pl
import pyarrow as pa

from clew.stores.batch import Batch
from clew.stores.columnar import segments
from clew.stores.columnar.segments import Segment

# A segment this large is left alone, so that a bulk load writes each row once.
FULL_ROWS = 20_000
# Once there are this many smaller ones, a new segment absorbs those up to so many times its size.
MOST_SMALL, ABSORBED_RATIO = 10, 4
# All segments become one when they hold this many rows for each id.
MOST_ROWS_PER_ID = 1.5


def created(batch: Batch) -> int:
    """How many of its ids are new."""
    return int((batch.versions == 1).sum())


def next_segment(
    listed: Sequence[Segment], batch: Batch, ids: int, read: Callable[[Segment], bytes]
) -> tuple[int, pa.Table]:
    """How many segments stay, and the rows of the one that follows them. `ids` counts the batch's too."""
    table = segments.from_batch(batch)
    kept = _left_alone(listed, len(table), ids)
    if absorbed := [pl.read_parquet(read(segment)) for segment in listed[kept:]]:
        table = segments.latest([*absorbed, pl.DataFrame(table)]).to_arrow()
    return kept, table


def _left_alone(listed: Sequence[Segment], new_rows: int, ids: int) -> int:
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
