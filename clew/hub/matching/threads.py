"""Spreads independent batches over the cores. numpy, Polars and rapidfuzz release the interpreter's lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a batch in memory, and beyond a few they only queue for the lock.
MOST_THREADS = 4
# Threads cost more than they save on fewer records than this.
FEWEST_RECORDS = 2_000


def each(work: Callable[[Item], Result], items: Iterable[Item], records: int) -> list[Result]:
    """The result for each item, in order. `records` says how large the job is."""
    if records < FEWEST_RECORDS:
        return list(map(work, items))
    with ThreadPoolExecutor(min(pl.thread_pool_size(), MOST_THREADS)) as pool:
        return list(pool.map(work, items))
