"""Grows a few records into whole components, link by link, and groups those."""

from collections.abc import Callable

import numpy as np

from clew.hub.matching.arrays import Ints, Pairs, distinct
from clew.hub.matching.clustering import cluster
from clew.hub.matching.constraints import settle
from clew.hub.matching.copies import copies
from clew.hub.matching.index import Fetch, Index
from clew.hub.matching.pipeline import _links
from clew.hub.matching.scoring import THRESHOLD, Scorer


def reform(index: Index, seeds: Ints, fetch: Fetch, decided: Callable[[Ints], Ints]) -> tuple[Ints, Ints]:
    """The records of every component that holds a seed, in rising order, and a label for each one's group.

    `decided` gives the records that stewards' decisions name beside some others.
    """
    model = index.model
    inside = frontier = distinct(seeds)
    subset = index.subset(inside, fetch(inside))
    pairs, bits = np.empty(0, np.int64), np.empty(0, np.float32)
    while len(frontier):
        candidates, bound = index.neighbours(subset, frontier)
        met = Pairs.unpacked(np.setdiff1d(candidates, pairs))
        reached = [bound, decided(frontier)]
        wanted = distinct(np.concatenate([subset.numbers, met.left, met.right, *reached]))
        if len(wanted) > len(subset.numbers):
            subset = index.subset(wanted, fetch(wanted))
        if model and len(met):
            sources = settle(subset.population, subset.ranks).sources
            scorer = Scorer(subset.encoded.without_placeholders(model.commonest), sources, model)
            scores = scorer.score(
                Pairs.unpacked(Pairs(subset.ranked(met.left), subset.ranked(met.right)).packed())
            )
            pairs, bits = np.append(pairs, met.packed()), np.append(bits, scores)
            reached += [met.left[scores > THRESHOLD], met.right[scores > THRESHOLD]]
        frontier = np.setdiff1d(np.concatenate(reached), inside)
        inside = np.union1d(inside, frontier)

    settled = settle(subset.population, subset.ranks)
    if model is None:
        return inside, settled.groups[subset.ranked(inside)]
    linked = Pairs.unpacked(pairs[bits > THRESHOLD])
    likely = Pairs(subset.ranked(linked.left), subset.ranked(linked.right))
    scorer = Scorer(subset.encoded.without_placeholders(model.commonest), settled.sources, model)
    groups = cluster(
        *_links(copies(subset.encoded, model.commonest), likely, bits[bits > THRESHOLD]), settled, scorer
    )
    return inside, groups[subset.ranked(inside)]
