"""Postings behave as a plain multiset of hashes and rows would."""

import random

import numpy as np
import pytest

from clew.hub.postings import Postings, packed, rows_of


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_look_ups_follow_any_adding_and_removing(seed):
    chance = random.Random(seed)
    hashes = np.array([0, 2**64 - 1, *(chance.getrandbits(64) for _ in range(10))], np.uint64)
    values = {row: chance.choices(range(len(hashes)), k=3) for row in range(600)}

    def entries(rows):
        pairs = np.array([(value, row) for row in rows for value in values[row]], int).reshape(-1, 2)
        return packed(hashes[pairs[:, 0]], pairs[:, 1])

    present = set(range(500))
    postings = Postings(np.sort(entries(present)))
    for _ in range(60):
        flipped = set(chance.sample(range(490, 520), 4))
        postings.remove(entries(flipped & present))
        postings.add(entries(flipped - present))
        present ^= flipped
        holders = [sorted(row for row in present for v in values[row] if v == n) for n in range(len(hashes))]
        assert postings.count(hashes).tolist() == list(map(len, holders))
        assert [rows_of(postings.find(hashes[n : n + 1])).tolist() for n in range(len(hashes))] == holders
