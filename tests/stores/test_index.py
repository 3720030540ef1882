"""The index that the embedded stores share, against a plain list of pairs."""

import random
from functools import partial

import apsw
import numpy as np
import pyarrow as pa
import pytest

from clew.stores import blocks, index, runs
from clew.stores.frames import TEXT
from clew.stores.index import Index, Term
from clew.stores.runs import Pairs

LETTERS = "ab\x00é🙂"


@pytest.fixture
def connection(monkeypatch):
    monkeypatch.setattr(runs, "PAGE_WEIGHT", 40)
    monkeypatch.setattr(index, "FULL_PAIRS", 50)
    monkeypatch.setattr(index, "CROWDED_RUNS", 6)
    opened = apsw.Connection(":memory:")
    opened.execute(blocks.SCHEMA + index.SCHEMA)
    return opened


def add(target, pairs):
    target.add(Pairs.of(pa.array([key for key, _ in pairs], TEXT), np.array([n for _, n in pairs], np.int64)))


def found(target, terms):
    return {term: sorted(numbers) for term, numbers in target.find(terms).items()}


def test_look_ups_agree_with_a_list_through_merges_and_removals(connection):
    draw, target, held = random.Random(1), Index(connection, "test"), []

    def text():
        return "".join(draw.choices(LETTERS, k=draw.randint(1, 4)))

    for step in range(80):
        new = [
            (text(), draw.getrandbits(draw.choice([0, 7, 20, 62]))) for _ in range(draw.choice([0, 1, 5, 70]))
        ]
        add(target, new)
        held += new
        if step % 25 == 24:
            removed = sorted({number for _, number in draw.sample(held, 40)})
            target.remove(partial(np.isin, test_elements=removed))
            held = [pair for pair in held if pair[1] not in removed]
        terms = {Term(text(), prefix=draw.random() < 0.5) for _ in range(12)}
        expected = {
            term: sorted(
                n for key, n in held if key == term.text or (term.prefix and key.startswith(term.text))
            )
            for term in terms
        }
        assert found(target, terms) == {term: numbers for term, numbers in expected.items() if numbers}


@pytest.mark.parametrize("size", [1, 60])
def test_many_batches_leave_few_runs(connection, size):
    for number in range(300):
        add(Index(connection, "test"), [(str(number), number)] * size)
    assert connection.execute("SELECT count(*) FROM runs").get <= 10


def test_indexes_in_one_file_stay_apart(connection):
    add(Index(connection, "one"), [("a", 1)])
    add(Index(connection, "two"), [("a", 2)])
    assert found(Index(connection, "one"), [Term("a")]) == {Term("a"): [1]}


def test_a_key_goes_with_its_last_number(connection):
    target = Index(connection, "test")
    add(target, [("kept", 1), ("secret", 2), ("kept", 2)])
    assert "secret" in str(list(index.contents(connection)))
    target.remove(lambda numbers: numbers == 2)
    assert "secret" not in str(list(index.contents(connection)))
    assert found(target, [Term("kept")]) == {Term("kept"): [1]}
