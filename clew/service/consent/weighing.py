"""Weighs a record against entities as the gate has left them.

The hub's model and its counts come from all values, hidden ones too, so this goes by the priors, and by
how common the visible values are.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from clew.hub.edits import SEPARATOR, clean_texts
from clew.hub.matching import Population
from clew.hub.matching.arrays import Hashes, Ints
from clew.hub.matching.encoding import counted_here, encode
from clew.hub.matching.explaining import chances
from clew.hub.matching.learning import untrained
from clew.hub.matching.subsets import Subset
from clew.model.vocabulary import Vocabulary
from clew.stores.relational import Entity


def chances_of(
    record: Mapping[str, str],
    entities: Sequence[Entity],
    holders: Callable[..., int],
    region: str | None,
    vocabulary: Vocabulary,
) -> list[float]:
    """The entities are of one type, of which `holders` counts all, or those with a value of a property."""
    type_name, count = entities[0].type, len(entities)
    properties = vocabulary.types[type_name].properties
    texts = [
        {name: SEPARATOR.join(e.chosen(name)) for name in properties if e.chosen(name)} for e in entities
    ]
    values = clean_texts([*texts, dict(record)], type_name, region, vocabulary, datetime.now(UTC).date())
    origins = pl.DataFrame({"id": [*(entity.id for entity in entities), ""]}).with_columns(source=pl.lit(""))
    population, model = Population(origins, properties, values), untrained(holders(), {})
    numbers, ranks = np.arange(count + 1), population.ranks()
    asked = {name: own.row(-1, named=True) for name, own in values.items()}
    held = {
        name: holders(name, own["value"])
        for name, own in asked.items()
        if own["record"] == count and own["key"]
    }

    def counts(name: str, codes: Hashes) -> Ints:
        """Among a few candidates, every value would pass for a rare one. The record's own comes last."""
        here = counted_here(name, codes)
        return np.maximum(here, held[name] * (codes == codes[-1])) if name in held else here

    subset = Subset(numbers, population, ranks, encode(population, ranks, counts), model)
    return list(chances(subset, model, numbers[:-1], np.full(count, count)).tolist())
