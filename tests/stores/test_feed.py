"""Stores that catch up together share each batch, and none depends on another."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from clew.model.changes import ChangeBatch, Changes
from clew.stores.feed import WINDOW, Feed
from tests.stores.batches import time_of

OFFSETS = list(range(1, 13))


@pytest.fixture
def reads():
    return []


@pytest.fixture
def feed(reads):
    def read(offset):
        reads.append(offset)
        return ChangeBatch(offset, time_of(offset), Changes.empty(), {})

    return Feed(read, {"one": 0, "other": 0})


def follow(feed, store):
    with feed.serving(store):
        return [feed.take(store, offset).offset for offset in OFFSETS]


def test_stores_that_keep_together_read_each_batch_once(feed, reads, monkeypatch):
    monkeypatch.setattr("clew.stores.feed.PATIENCE", 60)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(follow, [feed] * 2, ["one", "other"])) == [OFFSETS] * 2
    assert sorted(reads) == OFFSETS


def test_a_stalled_store_is_left_behind_with_few_batches_and_reads_the_rest_itself(feed, reads, monkeypatch):
    monkeypatch.setattr("clew.stores.feed.PATIENCE", 0.01)
    assert follow(feed, "one") == follow(feed, "other") == OFFSETS
    assert reads == OFFSETS + OFFSETS[WINDOW:]
