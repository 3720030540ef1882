"""Spreads independent work over the cores. numpy, Polars and rapidfuzz release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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


def ahead(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """As `each`, for results that are too large to hold all at once: only the next few are worked on."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with pool() as threads:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(threads.submit(work, item))
            if len(started) == _threads():
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def meanwhile(work: Callable[[], Result]) -> Future[Result]:
    """Starts work on a thread of its own, to fill a core that the caller's next steps leave idle."""
    thread = ThreadPoolExecutor(1)
    started = thread.submit(work)
    thread.shutdown(wait=False)
    return started


def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_threads())


def _threads() -> int:
    return min(pl.thread_pool_size(), MOST_THREADS)
