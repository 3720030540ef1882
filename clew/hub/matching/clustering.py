"""Step 5: joins records into groups, best link first, while the evidence between whole groups holds up."""

from dataclasses import dataclass

import numpy as np

from clew.hub.matching.arrays import Flags, Floats, Ints, Pairs, Spans, components, run_starts
from clew.hub.matching.comparing import BLANK
from clew.hub.matching.constraints import ANY_SOURCE, Settled
from clew.hub.matching.scoring import THRESHOLD, Evidence, Scorer

SPOKESMEN = 5
"""How many of a group's records stand for it when it is weighed against another."""
BLEND = 0.5
TB = 0


def cluster(links: Pairs, bits: Floats, settled: Settled, scorer: Scorer) -> Ints:
    """Labels each record with the lowest record of its group. `links` are distinct, and in order."""
    size = len(settled.groups)
    component = components(size, links.through(settled.groups))[settled.groups]
    contested = _contested(component, links, settled)
    groups = np.where(contested, settled.groups, component)
    open_links = np.flatnonzero(contested[links.left])
    open_links = open_links[np.argsort(-bits[open_links], kind="stable")]
    records = np.flatnonzero(contested)
    local = np.cumsum(contested) - 1
    apart = settled.apart[contested[settled.apart.left] & contested[settled.apart.right]]
    contest = _Contest(
        records, local[groups[records]], settled.sources[records], apart.through(local), scorer
    )
    groups[records] = records[contest.resolve(links[open_links].through(local), bits[open_links])]
    return groups


def _contested(component: Ints, links: Pairs, settled: Settled) -> Flags:
    """Whether each record's component has a pair that is not linked, or that must not be joined."""
    members = np.bincount(component, minlength=len(component))
    contested = np.bincount(component[links.left], minlength=len(component)) < members * (members - 1) // 2
    sources = links.through(settled.sources)
    contested[component[links.left[(sources.left == sources.right) & (sources.left != ANY_SOURCE)]]] = True
    apart = settled.apart.through(component)
    contested[apart.left[apart.left == apart.right]] = True
    flags: Flags = contested[component]
    return flags


@dataclass
class _Contest:
    """The records of contested components, renumbered from 0, and the groups that they have so far."""

    records: Ints
    groups: Ints
    sources: Ints
    apart: Pairs
    scorer: Scorer

    def resolve(self, links: Pairs, bits: Floats) -> Ints:
        """In each round, every two groups that are each other's best link are joined, or give up that link."""
        while True:
            between = links.through(self.groups)
            live = np.flatnonzero((between.left != between.right) & ~self._barred(between))
            if not len(live):
                return self.groups
            links, bits, between = links[live], bits[live], between[live]
            members = np.bincount(self.groups, minlength=len(self.groups))
            chosen = self._proposals(between, members)
            proposed = between[chosen]
            agreed = np.isinf(bits[chosen]) | (members[proposed.left] + members[proposed.right] == 2)
            agreed[~agreed] = self._weigh(proposed[~agreed], links[chosen[~agreed]]) > THRESHOLD
            standing = ~np.isin(between.packed(), proposed[~agreed].packed())
            links, bits = links[standing], bits[standing]
            self.groups = components(len(self.groups), proposed[agreed])[self.groups]

    def _barred(self, between: Pairs) -> Flags:
        barred = np.isin(between.packed(), self.apart.through(self.groups).packed())
        unique = np.flatnonzero(self.sources != ANY_SOURCE)
        if len(unique):
            held = np.zeros((len(self.groups), self.sources.max() // 8 + 1), np.uint8)
            word, bit = np.divmod(self.sources[unique], 8)
            np.bitwise_or.at(held, (self.groups[unique], word), (1 << bit).astype(np.uint8))
            barred |= (held[between.left] & held[between.right]).any(axis=1)
        return barred

    def _proposals(self, between: Pairs, members: Ints) -> Ints:
        """The links to try now, of links that are sorted best first."""
        place = np.arange(len(between))
        best = np.full(len(members), len(between))
        np.minimum.at(best, between.left, place)
        np.minimum.at(best, between.right, place)
        left_best, right_best = best[between.left] == place, best[between.right] == place
        mutual = left_best & right_best
        # A large group takes lone records all at once, or 600 spellings of a name would need 600 rounds.
        lone = (members == 1) & (self.sources == ANY_SOURCE)
        lone[self.apart.left] = lone[self.apart.right] = False
        large = members > SPOKESMEN
        drawn = left_best & lone[between.left] & large[between.right]
        drawn |= right_best & lone[between.right] & large[between.left]
        return np.flatnonzero(mutual | drawn)

    def _weigh(self, proposed: Pairs, links: Pairs) -> Floats:
        """The odds that two groups are one entity, with each property counted once."""
        order = np.argsort(self.groups, kind="stable")
        spans = Spans.of(self.groups[order], len(self.groups))
        spans = Spans(spans.first, np.minimum(spans.size, SPOKESMEN))
        proposal, left, right = spans[proposed.left].cross(spans[proposed.right])
        pairs = Pairs(order[left], order[right]).through(self.records)
        starts = run_starts(proposal)
        parts = []
        for name, (grades, evidence) in self.scorer.evidence(pairs).items():
            told = grades.level != BLANK
            count = np.maximum(np.bincount(proposal, told, len(proposed)), 1)
            mean = [
                np.bincount(proposal, bits, len(proposed)) / count
                for bits in (evidence.same, evidence.related)
            ]
            best = np.lexsort((-evidence.same, ~told, proposal))[starts]
            blend = TB if self.scorer.comparer.comparisons[name].scale.lookalikes else BLEND
            parts.append(
                Evidence(
                    blend * evidence.same[best] + (1 - blend) * mean[0],
                    blend * evidence.related[best] + (1 - blend) * mean[1],
                )
            )
        return self.scorer.odds(links.through(self.records), parts)
