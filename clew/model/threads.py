"""Spreads independent work over the cores. numpy, Polars and rapidfuzz release the interpreter's lock."""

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


def each(
    work: Callable[[Item], Result], items: Iterable[Item], records: int = FEWEST_RECORDS
) -> list[Result]:
    """The result for each item, in order. `records` says how large the job is."""
    items = list(items)
    if records < FEWEST_RECORDS or len(items) < 2:
        return list(map(work, items))
    with pool() as threads:
        return list(threads.map(work, items))


def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(pl.thread_pool_size(), MOST_THREADS))
