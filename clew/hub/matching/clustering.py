"""Step 5: joins records into groups, best link first, while the evidence between whole groups holds up.

A component is a set of records that links, decisions and identifiers connect. Its groups depend on
nothing outside it.
"""

from dataclasses import dataclass

import numpy as np

from clew.hub.matching.arrays import Flags, Floats, Ints, Pairs, Spans, components
from clew.hub.matching.comparing import BLANK, Grades
from clew.hub.matching.constraints import ANY_SOURCE, Settled
from clew.hub.matching.scoring import BATCH, Evidence, Scorer
from clew.hub.rows import run_starts
from clew.model.threads import each

SPOKESMEN = 5
"""How many of a group's records, commonest name first, stand for it when it is weighed against another."""
# A value that any two records share says more than the average of them all, as people move and mistype.
BEST_SHARE = 0.75
# Texts go by their average, or each would chain a group to the next. But a group of more records than
# this has shown that its name is spelt in many ways.
VAST = 100


def cluster(identical: Pairs, pairs: Pairs, bits: Floats, settled: Settled, scorer: Scorer) -> Ints:
    """Labels each record with the lowest record of its group. Each pair is given once, with its odds."""
    likely = bits > scorer.model.threshold
    links, bits = _links(identical, pairs[likely], bits[likely])
    component = components(len(settled.groups), links.through(settled.groups))[settled.groups]
    contested = _contested(component, links, settled)
    links, bits = links[contested[links.left]], bits[contested[links.left]]
    best_first = np.lexsort((settled.lots[links.left] ^ settled.lots[links.right], -bits))

    records, renumbered = np.flatnonzero(contested), np.cumsum(contested) - 1
    among = settled.among(contested)
    contest = _Contest(records, among.groups, among, scorer)
    component[records] = records[contest.resolve(links[best_first].through(renumbered), bits[best_first])]
    return component


def _links(identical: Pairs, likely: Pairs, bits: Floats) -> tuple[Pairs, Floats]:
    """Both kinds of link, once each, with their odds. Identical records are certain."""
    packed = np.append(identical.packed(), likely.packed())
    order = np.argsort(packed, kind="stable")
    order = order[run_starts(packed[order])]
    return Pairs.unpacked(packed[order]), np.append(np.full(len(identical), np.inf, np.float32), bits)[order]


def _contested(component: Ints, links: Pairs, settled: Settled) -> Flags:
    """Whether each record's component has a pair that is not linked, or must not be joined."""
    members = np.bincount(component, minlength=len(component))
    contested = np.bincount(component[links.left], minlength=len(component)) < members * (members - 1) // 2
    sources = links.through(settled.sources)
    contested[component[links.left[(sources.left == sources.right) & (sources.left != ANY_SOURCE)]]] = True
    apart = settled.apart.through(component)
    contested[apart.left[apart.left == apart.right]] = True
    for low, high in settled.marks_by(component):
        contested |= low != high
    flags: Flags = contested[component]
    return flags


@dataclass
class _Contest:
    """The records of contested components, renumbered from 0, and the groups that they have so far."""

    records: Ints
    groups: Ints
    settled: Settled
    scorer: Scorer

    def resolve(self, links: Pairs, bits: Floats) -> Ints:
        """A link that was given up is tried once more if a group at its end has since become vast."""
        self._join(links, bits)
        sizes = links.through(np.bincount(self.groups)[self.groups])
        again = np.maximum(sizes.left, sizes.right) > VAST
        self._join(links[again], bits[again])
        return self.groups

    def _join(self, links: Pairs, bits: Floats) -> None:
        """In each round, two groups that are each other's best link either join or give up that link."""
        while True:
            between = links.through(self.groups)
            live = np.flatnonzero(
                (between.left != between.right) & ~self.settled.barred(between, self.groups)
            )
            if not len(live):
                return
            links, bits, between = links[live], bits[live], between[live]
            members = np.bincount(self.groups, minlength=len(self.groups))
            chosen = self._proposals(between, members)
            proposed = between[chosen]
            agreed = np.isinf(bits[chosen]) | (members[proposed.left] + members[proposed.right] == 2)
            agreed[~agreed] = self._weigh(links[chosen[~agreed]]) > self.scorer.model.threshold
            standing = ~np.isin(between.packed(), proposed[~agreed].packed())
            links, bits = links[standing], bits[standing]
            self.groups = components(len(self.groups), proposed[agreed])[self.groups]

    def _proposals(self, between: Pairs, members: Ints) -> Ints:
        """The links to try now, of links that are sorted best first."""
        place = np.arange(len(between))
        best = np.full(len(members), len(between))
        np.minimum.at(best, between.left, place)
        np.minimum.at(best, between.right, place)
        left_best, right_best = best[between.left] == place, best[between.right] == place
        # A large group takes lone records all at once, or 600 spellings of a name would need 600 rounds.
        lone = members == 1
        lone[self.groups[self.settled.restricted()]] = False
        large = members > SPOKESMEN
        drawn = left_best & lone[between.left] & large[between.right]
        drawn |= right_best & lone[between.right] & large[between.left]
        return np.flatnonzero(left_best & right_best | drawn)

    def _weigh(self, links: Pairs) -> Floats:
        """The odds that the two groups at the ends of each link are one entity."""
        order = np.lexsort((-self.scorer.comparer.prevalence(self.records), self.groups))
        members = Spans.of(self.groups[order], len(self.groups))
        spokesmen = Spans(members.first, np.minimum(members.size, SPOKESMEN))
        comparisons = self.scorer.comparer.comparisons

        def weighed(batch: Pairs) -> Floats:
            link, left, right = spokesmen[self.groups[batch.left]].cross(spokesmen[self.groups[batch.right]])
            vast = np.maximum(*(members.size[self.groups[end]] for end in (batch.left, batch.right))) > VAST
            # A few spokesmen cannot stand for all the spellings of a vast group, so the link speaks too.
            own = np.flatnonzero(vast)
            own = own[self.scorer.comparer.respelt(batch[own].through(self.records))]
            link = np.append(link, own)
            pairs = Pairs(np.append(order[left], batch.left[own]), np.append(order[right], batch.right[own]))
            parts = (
                _pooled(
                    link, grades, evidence, BEST_SHARE * (vast | (not comparisons[name].scale.lookalikes))
                )
                for name, (grades, evidence) in self.scorer.evidence(pairs.through(self.records)).items()
            )
            return self.scorer.odds(batch.through(self.records), parts)

        return np.concatenate(each(weighed, links.batches(BATCH // SPOKESMEN), len(links)))


def _pooled(link: Ints, grades: Grades, evidence: Evidence, best_share: Floats) -> Evidence:
    """One comparison's evidence for each link, counted once however many pairs of records bear on it."""
    told = grades.level != BLANK
    order = np.lexsort((np.where(told, -evidence.same, np.inf), link))
    best = order[run_starts(link[order])]
    count = np.maximum(np.bincount(link, told), 1)
    same, related = (
        best_share * bits[best] + (1 - best_share) * np.bincount(link, bits) / count
        for bits in (evidence.same, evidence.related)
    )
    return Evidence(same, related)
