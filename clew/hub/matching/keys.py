"""Chooses the keys to block on: those that find the most likely matches for the fewest pairs."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from clew.hub.matching.arrays import Flags, Floats, Ints, Pairs
from clew.hub.matching.blocking import BLOCK_CAP, NEIGHBOURS, Key, Parts, blocks, entries, pairs_in
from clew.hub.rows import distinct
from clew.model.threads import each

# A sample of this many times the root of the population holds about a thousand matching pairs at any size.
SAMPLE_FACTOR = 40
SMALLEST_SAMPLE = 4_000
MOST_PARTS_COMBINED = 20
MOST_KEYS = 24
SAMPLING_MARGIN = 8
# Costs are in comparisons of a pair. A key's index costs this much for each record.
INDEX_COST = 0.1
REPEAT_COST = 0.05
# Small populations can afford to look much further than large ones.
PAIRS_PER_RECORD = 2.5
SPARE_PAIRS = 400_000
SPARE_PAIRS_PER_RECORD = 50
PROMISING_BITS = -3.0
# What a key is credited with for finding nothing new. A second part makes it narrower, so counts again.
UNPROVEN_GAIN = 0.01


def choose_keys(parts: Parts, score: Callable[[Pairs], Floats]) -> tuple[Key, ...]:
    """Tries keys on a sample, in which `score` says which pairs are worth finding."""
    if (records := parts.records) < 2:
        return ()
    sample = np.arange(min(records, max(SMALLEST_SAMPLE, int(SAMPLE_FACTOR * records**0.5))))
    scale = (records / len(sample)) ** 2
    spare = min(SPARE_PAIRS, SPARE_PAIRS_PER_RECORD * records)
    budget = (PAIRS_PER_RECORD * records + spare) / scale
    found = _try_keys(parts, sample, budget)
    every = distinct(np.concatenate([np.empty(0, np.int64), *found.values()]))
    finds: dict[Key, Ints] = {key: np.searchsorted(every, pairs) for key, pairs in found.items()}
    promising = score(Pairs.unpacked(every)) > PROMISING_BITS
    return _cover(finds, promising, budget, INDEX_COST * records / scale, spare / scale)


def _try_keys(parts: Parts, sample: Ints, budget: float) -> dict[Key, Ints]:
    """The pairs that each affordable key finds. Parts that are too common alone are tried in twos."""
    names = list(parts.possible())
    sampled = dict(zip(names, each(lambda name: parts[name].of(sample), names, parts.records), strict=True))
    found: dict[Key, Ints] = {}
    # A block that is larger than this in the sample is surely over the cap, and so cheap, in the whole.
    share = len(sample) / parts.records
    largest = min(BLOCK_CAP, BLOCK_CAP * share + SAMPLING_MARGIN)

    def attempt(key: Key) -> float:
        index = entries(sampled[part] for part in key)
        spans = blocks(index)
        sharing = spans.size * (spans.size - 1) / 2
        capped = spans.size > largest
        if sharing[~capped].sum() + spans.size[capped].sum() * NEIGHBOURS * share <= budget:
            # A sample's neighbours are not the whole's, so it cannot say what a capped block will find.
            found[key] = distinct(pairs_in(index, spans if share == 1 else spans[np.flatnonzero(~capped)]))
        return float(sharing.sum())

    costs = {name: attempt((name,)) for name in sampled}
    common = sorted((name for name in sampled if costs[name] > budget / 10), key=costs.__getitem__)
    for key in combinations(common[:MOST_PARTS_COMBINED], 2):
        if len({part.partition(":")[0] for part in key}) == len(key):
            attempt(key)
    return found


def _cover(
    finds: dict[Key, Ints], promising: Flags, budget: float, overhead: float, spare: float
) -> tuple[Key, ...]:
    """Takes the key with the most promising new pairs for its cost, for as long as the budget lasts."""
    chosen: list[Key] = []
    unseen = np.ones(len(promising), bool)
    spent = 0.0
    while len(chosen) < MOST_KEYS:
        offers = []
        for key, pairs in finds.items():
            new = pairs[unseen[pairs]]
            cost = overhead + len(new) + REPEAT_COST * len(pairs)
            gain = int(promising[new].sum())
            # While pairs are cheap, a key that found nothing in the sample is still worth having.
            if key not in chosen and spent + cost <= (budget if gain else spare):
                offers.append(((gain + UNPROVEN_GAIN ** len(key)) / cost, cost, key))
        if not offers:
            break
        _, cost, key = max(offers)
        chosen.append(key)
        unseen[finds[key]] = False
        spent += cost
    return tuple(chosen)
