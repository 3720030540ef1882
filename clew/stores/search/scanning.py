"""A search of entities that are at hand, which ranks each just as the store would."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from clew.model.vocabulary import Vocabulary
from clew.stores.index import Term
from clew.stores.relational import Entity
from clew.stores.search import Hits, terms
from clew.stores.search.lexicon import Speller
from clew.stores.search.matches import NOTHING, Matches, best
from clew.stores.search.ranking import LENGTHS, Ranking, length_classes


class Scanned:
    """Takes live entities, as the gate has left them."""

    def __init__(self, entities: Sequence[Entity], vocabulary: Vocabulary) -> None:
        self._ids = pl.Series("id", [entity.id for entity in entities], pl.String)
        stated: dict[terms.Form, list[tuple[int, str]]] = defaultdict(list)
        for row, entity in enumerate(entities):
            properties = vocabulary.types[entity.type].properties if entity.type in vocabulary.types else {}
            for name in entity.values.keys() & properties.keys():
                for value in entity.values[name]:
                    for form in terms.forms_of(name, properties[name], value.chosen) if value.valid else ():
                        stated[form].append((row, value.value))
        names = [entity.name or "" for entity in entities]
        stated[terms.NAME] += enumerate(names)
        lengths = length_classes(np.array([len(words) for words in terms.NAME.of_each(names)], np.int64))
        documents = (np.arange(len(entities)) * LENGTHS + lengths).tolist()

        self._postings: dict[str, list[int]] = defaultdict(list)
        for form, values in stated.items():
            for (row, _), words in zip(values, form.of_each([text for _, text in values]), strict=True):
                for word in words:
                    self._postings[form.mark + word].append(documents[row])
        self._terms = sorted(self._postings)
        self._speller = Speller()
        self._speller.add(
            sorted((t for t in self._terms if t[0] in terms.SPELLABLE and t.isalpha()), key=len)
        )

    def search(self, text: str, *, or_words: bool = False) -> Hits:
        ranking = Ranking(self._speller.near, or_words, self._documents, lambda found: found)
        return Hits(*ranking.ranked(text), self._ids.gather)

    def _documents(self, costs: dict[Term, int]) -> Matches:
        found = [NOTHING]
        for term, cost in costs.items():
            past = term.text + ("\x7f" if term.prefix else "\0")
            keys = self._terms[bisect_left(self._terms, term.text) : bisect_left(self._terms, past)]
            found += [Matches.at(cost, np.array(self._postings[key], np.int64)) for key in keys]
        return best(found)
