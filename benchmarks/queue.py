"""How fast clues pass through RabbitMQ into the journal."""

import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import pika
import polars as pl

from benchmarks.tables import Table
from clew import Hub
from clew.ingest.rabbitmq import Publisher, connected
from clew.model.engines import SETTINGS_FILE
from clew.service.example import write_example
from clew.service.queue import publish_clues, run_journal_writer

_WARM_UP = 1_000  # clues that make the source and its mapping
_STALL_SECONDS = 120


def throughput(queue_url: str, database_url: str | None = None, people: int = 300_000) -> Table:
    """Takes an empty virtual host, and an empty database unless the journal is to be embedded."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool,
        Hub(folder := Path(scratch) / "hub") as hub,
    ):
        urls = {"queue_url": queue_url, "database_url": database_url}
        folder.mkdir()
        (folder / SETTINGS_FILE).write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in urls.items() if v))
        records = pl.read_csv(write_example(Path(scratch), people, seed=1)[0], infer_schema=False)
        hub.send_clues(b"\n".join(_clues(records.head(_WARM_UP), 0)))
        run_journal_writer(hub, threading.Event(), once=True)
        backlog, shared, stream, batches = (_clues(records, turn) for turn in (1, 2, 3, 4))

        pool.submit(_publish_singly, queue_url, backlog).result()
        rows = [_measured("One clue a message, from a backlog", hub, len(backlog), lambda: None)]
        pool.submit(_publish_singly, queue_url, shared).result()
        rows += [
            _measured(
                "The same, with a second writer",
                hub,
                len(shared),
                lambda: pool.submit(_write, folder).result(),
            ),
            _measured(
                "One clue a message, while they are published",
                hub,
                len(stream),
                lambda: pool.submit(_publish_singly, queue_url, stream).result(),
            ),
            _measured(
                "`clew publish`, while they are published",
                hub,
                len(batches),
                lambda: pool.submit(_publish_batch, folder, b"\n".join(batches)).result(),
            ),
        ]
    return Table(
        "From the queue into the journal",
        ["Messages", "Clues", "Clues a second", "Writer's CPU µs a clue", "Commits"],
        rows,
        f"Generated people, with the journal {'on PostgreSQL' if database_url else 'embedded'}. "
        "Messages are persistent and confirmed. Each time runs until the last clue is committed.",
    )


def _clues(records: pl.DataFrame, turn: int) -> list[bytes]:
    number = pl.int_range(pl.len()) + turn * records.height
    clue = pl.struct(source=pl.lit("crm"), id=number, position=number, values=pl.struct(pl.all()))
    return records.select(clue.struct.json_encode().cast(pl.Binary)).to_series().to_list()


def _measured(title: str, hub: Hub, clues: int, meanwhile: Callable[[], float | None]) -> list[str]:
    """`meanwhile` returns the CPU seconds of any other writer."""
    before = hub.storage.journal.state()
    start, used = time.perf_counter(), time.process_time()
    with writing(hub):
        used -= meanwhile() or 0
        seen, moved = 0, time.monotonic()
        while (done := (state := hub.storage.journal.state()).turnover_since(before).total()) < clues:
            if done > seen:
                seen, moved = done, time.monotonic()
            elif time.monotonic() - moved > _STALL_SECONDS:
                raise RuntimeError(f"Only {done:,} of {clues:,} clues reached the journal.")
            time.sleep(0.02)
        seconds, used = time.perf_counter() - start, time.process_time() - used
    commits = len(state.entries) - len(before.entries)
    return [title, f"{clues:,}", f"{clues / seconds:,.0f}", f"{used / clues * 1e6:.1f}", str(commits)]


@contextmanager
def writing(hub: Hub) -> Iterator[None]:
    writer = threading.Thread(target=run_journal_writer, args=(hub, stop := threading.Event()))
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def _write(folder: Path) -> float:
    used = time.process_time()
    with Hub(folder) as hub:
        run_journal_writer(hub, threading.Event(), once=True)
    return time.process_time() - used


def _publish_singly(url: str, clues: list[bytes]) -> None:
    properties = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
    with connected(url) as connection:
        publisher = Publisher(connection)
        for clue in clues:
            publisher.publish("clew.clues", "", clue, properties)
        publisher.confirm()


def _publish_batch(folder: Path, lines: bytes) -> None:
    with Hub(folder) as hub:
        publish_clues(hub, lines)
