"""Searches and matches for a view that shows each entity as far as its own consent goes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import polars as pl

from clew.model.consent import ALL, MIXED, read_mask
from clew.model.errors import InputError
from clew.model.visibility import Consenting, View
from clew.service.planning.reading import Reading
from clew.stores.search import Hits
from clew.stores.search.ranking import parts_of

# A match searches for so many of its values, alone and in pairs, and weighs the best few finds of each.
MOST_SOUGHT, CANDIDATES = 5, 20


def search(
    reading: Reading, consent: Consenting, text: str, type_name: str | None, *, or_words: bool
) -> Hits:
    """Entities that are covered alike are searched together. All that can be found are among the widest's."""
    index = reading.stores.search
    widest = index.search(text, type_name, consent.view(ALL))
    masks = reading.stores.columnar.masks(consent.column, widest.ids())
    alike: dict[object, tuple[View, list[str]]] = {}
    for mask in masks["mask"].unique():
        view = consent.view(read_mask(mask))
        key: object = view
        if mask.endswith(MIXED):  # then the index knows what shows, but for the name
            key = tuple(view.shows(name, "name") for name in reading.vocabulary.types)
            view = replace(view, consent=consent)
        alike.setdefault(key, (view, []))[1].append(mask)
    found = []
    for view, own in alike.values():
        hits = widest if view == consent.view(ALL) else index.search(text, type_name, view)
        found.append(hits.among(masks.filter(pl.col("mask").is_in(own))["id"]))
    if or_words and not any(map(len, found)) and any(is_email for is_email, _ in parts_of(text)):
        return search(reading, consent, text.replace("@", "."), type_name, or_words=False)
    return Hits.joined(found)


def source_masks(reading: Reading, consent: Consenting, pairs: pl.DataFrame) -> pl.DataFrame:
    """Adds to each `entity` and `source` the text of the `mask` that its records of that source share."""

    def looked_up(pairs: pl.DataFrame) -> pl.DataFrame:
        found = reading.relational(None, lambda store: store.entities(pairs["entity"].to_list(), None))
        masks = [str(found[id].coverage(consent.column).shared(source)) for id, source in pairs.rows()]
        return pairs.with_columns(mask=pl.Series(masks, dtype=pl.String))

    def usual() -> pl.DataFrame:
        masks = reading.stores.columnar.masks(consent.column, pairs["entity"])
        known = pairs.join(masks.rename({"id": "entity"}), on="entity")
        mixed = known["mask"].str.ends_with(MIXED)
        return known.filter(~mixed).vstack(looked_up(known.filter(mixed).drop("mask")))

    return reading.either(usual, lambda: looked_up(pairs))


def texts_to_seek(record: Mapping[str, str]) -> list[str]:
    values = [text for text in record.values() if _is_searchable(text)][:MOST_SOUGHT]
    return [*values, *filter(_is_searchable, map(" ".join, combinations(values, 2)))]


def _is_searchable(text: str) -> bool:
    with suppress(InputError):
        return bool(parts_of(text))
    return False
