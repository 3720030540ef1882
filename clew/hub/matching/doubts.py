"""The pairs that the model is unsure of: near misses between groups, and the weak links within them."""

import numpy as np
import polars as pl

from clew.hub.matching.arrays import Ints, Pairs, components
from clew.hub.matching.blocking import Parts, candidates
from clew.hub.matching.constraints import settle
from clew.hub.matching.copies import copies
from clew.hub.matching.encoding import encode
from clew.hub.matching.explaining import probability
from clew.hub.matching.model import Model
from clew.hub.matching.population import Population
from clew.hub.matching.scoring import Scorer

# Between these probabilities a steward's time is well spent.
HOPELESS, SURE = 0.05, 0.95


def doubts(population: Population, model: Model, groups: Ints) -> pl.DataFrame:
    """`one`, `other`, `probability`, `together`, and the `stake`: how many wrong pairs an answer should mend.

    Two groups, or two surely joined parts of one, have only their likeliest pair listed.
    """
    ranks = population.ranks()
    records = np.argsort(ranks)
    groups = np.unique(groups, return_inverse=True)[1][records]
    settled, encoded = settle(population, ranks), encode(population, ranks)
    identical = copies(encoded, model.commonest)
    encoded = encoded.without_placeholders(model.commonest)
    pairs = candidates(Parts(encoded), model.keys)
    chance = probability(Scorer(encoded, settled.sources, model).score(pairs))
    pairs, chance = pairs[chance > HOPELESS], chance[chance > HOPELESS]

    together = groups[pairs.left] == groups[pairs.right]
    sure = pairs[together & (chance >= SURE)]
    links = Pairs(np.append(sure.left, identical.left), np.append(sure.right, identical.right))
    cores = components(len(groups), links.through(settled.groups))[settled.groups]
    core, group = pairs.through(cores), pairs.through(groups)
    barred = settled.barred(group, groups)

    def pairs_between(sides: Pairs, labels: Ints) -> Ints:
        sizes = np.bincount(labels)
        between: Ints = sizes[sides.left] * sizes[sides.right]
        return between

    affected = np.where(together, pairs_between(core, cores), pairs_between(group, groups))
    found = pl.DataFrame(
        {
            "one": records[pairs.left],
            "other": records[pairs.right],
            "probability": chance,
            "together": together,
            "stake": affected * np.where(together, 1 - chance, np.minimum(chance, 0.5)),
            "sides": np.where(together, core.packed(), group.packed()),
        }
    ).filter(np.where(together, core.left != core.right, ~barred))
    likeliest = found.sort("probability", descending=True, maintain_order=True)
    return likeliest.filter(pl.struct("together", "sides").is_first_distinct()).drop("sides")
