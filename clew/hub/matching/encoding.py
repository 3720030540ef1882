"""Step 1: each property as a column of integer codes, with the band that each value's count falls in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import polars as pl

from clew.clean.kernels import TEXT, evaluate
from clew.hub.matching.arrays import Hashes, Ints, Spans, places, runs
from clew.hub.matching.population import Population
from clew.hub.matching.words import Words
from clew.hub.postings import NO_ENTRIES, ROW_BITS, packed, rows_of
from clew.hub.rows import NO_NUMBERS, among
from clew.model.threads import each
from clew.model.vocabulary import Property, ValueType

Counts = Callable[[str, Hashes], Ints]
"""Given a column's name and codes, how often each code occurs in the whole population."""

BANDS = 32
NO_TEXT = pl.Series(dtype=pl.String)
_NO_BANDS: Ints = np.empty(0, np.uint8)
# These bound the work on one pair, whatever its records hold.
MOST_VALUES = 6
MOST_CHARACTERS = 400
# The digits of a phone number that its local, national and international forms all have.
LOCAL_DIGITS = 7
_LOCAL_NUMBER = TEXT.str.tail(LOCAL_DIGITS).hash()
_MEASURES = (TEXT.str.len_bytes().fill_null(0).alias("length"), TEXT.hash())

# Few records truly share one value of these types, so a very common one is a placeholder.
PERSONAL_TYPES = frozenset({ValueType.EMAIL, ValueType.PHONE, ValueType.BIRTH_DATE, ValueType.CODE})
PLACEHOLDER_COUNT = 32
PLACEHOLDER_SHARE = 1 / 500
PLACEHOLDER_BANDS_ABOVE_MEDIAN = 4


def counted_here(name: str, codes: Hashes) -> Ints:
    """The counts, where the records being encoded are the whole population."""
    # Sorting each code with its row in the low bits is three times as fast as `argsort`.
    ordered = np.sort(packed(codes, np.arange(len(codes))))
    sizes = runs(ordered >> ROW_BITS).size
    counts = np.empty(len(codes), np.int32)
    counts[rows_of(ordered)] = np.repeat(sizes, sizes)
    return counts


def band_of(counts: Ints) -> Ints:
    """Band b holds the counts above 2**(b-1), up to 2**b."""
    exponents: Ints = np.frexp(np.maximum(counts, 1) - 1)[1]
    return exponents.astype(np.uint8)


@dataclass(frozen=True)
class Column:
    """One property's values, a row each."""

    name: str
    type: ValueType
    spans: Spans
    """Each record's rows."""
    text: pl.Series
    code: Hashes
    counted: Hashes
    """The codes by which values are counted. A phone number is one value in all its forms."""
    band: Ints
    counts: Counts

    @cached_property
    def holders(self) -> int:
        return int(np.count_nonzero(self.spans.size)) if len(self.code) else 0

    @cached_property
    def words(self) -> Words:
        return Words(self.text, lambda codes: band_of(self.counts(self.words_name, codes)))

    @property
    def words_name(self) -> str:
        return f"{self.name} words"

    def owners(self) -> Ints:
        """The record of each row."""
        record, row = self.spans.rows()
        owners = np.empty(len(self.text), np.int32)
        owners[row] = record
        return owners

    def placeholder_band(self) -> int:
        """The highest band that a real value plausibly reaches."""
        count = max(PLACEHOLDER_COUNT, int(self.holders * PLACEHOLDER_SHARE))
        median = int(np.median(self.band)) if len(self.band) else 0
        return max(int(band_of(np.array(count))), median + PLACEHOLDER_BANDS_ABOVE_MEDIAN)

    def without_bands_above(self, band: int) -> "Column":
        real = self.band <= band
        if real.all():
            return self
        before = np.concatenate(([0], np.cumsum(real)), dtype=np.int32)
        first = before[self.spans.first]
        spans = Spans(first, (before[self.spans.first + self.spans.size] - first).astype(np.int8))
        rows = {name: getattr(self, name)[real] for name in ("code", "counted", "band")}
        return replace(self, spans=spans, text=self.text.filter(pl.Series(real)), **rows)

    def recounted(self, counts: Counts) -> "Column":
        if not len(self.code):
            return self
        return replace(self, band=band_of(counts(self.name, self.counted)), counts=counts)


@dataclass(frozen=True)
class Encoded:
    """A population's columns, with records numbered by rank."""

    size: int
    properties: dict[str, Property]
    columns: dict[str, Column]
    """One for each property, even if no record has it."""

    def placeholder_bands(self) -> dict[str, int]:
        return {
            name: column.placeholder_band()
            for name, column in self.columns.items()
            if column.type in PERSONAL_TYPES and column.holders
        }

    def recounted(self, counts: Counts) -> "Encoded":
        return replace(
            self, columns={name: column.recounted(counts) for name, column in self.columns.items()}
        )

    def without_placeholders(self, commonest: Mapping[str, int]) -> "Encoded":
        columns = {
            name: column.without_bands_above(commonest[name]) if name in commonest else column
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns)


def encode(population: Population, ranks: Ints, counts: Counts = counted_here) -> Encoded:
    values = _values(population)
    # All properties in one call, since on a few records each call to Polars costs more than its work.
    texts = pl.concat([NO_TEXT, *(frame["key"] for frame in values.values())]).to_frame("text")
    lengths, codes = (column.to_numpy() for column in texts.select_seq(_MEASURES))
    ends = dict(zip(values, accumulate(frame.height for frame in values.values()), strict=True))

    def column(name: str) -> Column:
        value_type, rows = (
            population.properties[name].type,
            slice(ends[name] - values[name].height, ends[name]),
        )
        record, text, code = _usable(values[name], lengths[rows], codes[rows])
        counted = evaluate(text, _LOCAL_NUMBER).to_numpy() if value_type is ValueType.PHONE else code
        spans = Spans.of(ranks[record], len(population))
        return Column(name, value_type, spans, text, code, counted, band_of(counts(name, counted)), counts)

    columns = {c.name: c for c in each(column, values, len(population))}
    nobody = Spans.of(NO_NUMBERS, len(population))
    for name in population.properties.keys() - columns.keys():
        value_type = population.properties[name].type
        columns[name] = Column(name, value_type, nobody, NO_TEXT, NO_ENTRIES, NO_ENTRIES, _NO_BANDS, counts)
    return Encoded(len(population), population.properties, dict(sorted(columns.items())))


def is_person(properties: Mapping[str, Property]) -> bool:
    return _has(properties, givenName=ValueType.GIVEN_NAME, familyName=ValueType.FAMILY_NAME)


def _has(properties: Mapping[str, Property], **types: ValueType) -> bool:
    return all(name in properties and properties[name].type is kind for name, kind in types.items())


def _values(population: Population) -> dict[str, pl.DataFrame]:
    """Each property's values, with those that stand in for it. Each counts under one property only."""
    properties = population.properties
    values = {name: frame for name, frame in population.values.items() if name in properties}
    if is_person(properties):  # cleaning has split the whole name into its parts
        values.pop("name", None)
    if "alias" in values and _has(
        properties, name=ValueType.ORGANIZATION_NAME, alias=ValueType.ORGANIZATION_NAME
    ):
        values["name"] = _with(values.get("name"), values.pop("alias"))
    if "address" in values and _has(properties, street=ValueType.STREET, address=ValueType.ADDRESS):
        # A whole address is needed only where cleaning could not find the street in it.
        whole, streets = values.pop("address"), values.get("street")
        if streets is not None:
            whole = whole.filter(~among(whole["record"].to_numpy(), streets["record"].to_numpy()))
        values["street"] = _with(streets, whole)
    return values


def _with(own: pl.DataFrame | None, stand_ins: pl.DataFrame) -> pl.DataFrame:
    if own is None or stand_ins.is_empty():
        return stand_ins if own is None else own
    return own.vstack(stand_ins).sort("record", maintain_order=True)


def _usable(values: pl.DataFrame, length: Ints, code: Hashes) -> tuple[Ints, pl.Series, Hashes]:
    """The record, text and code of each value that is evidence."""
    record, text, usable = values["record"].to_numpy(), values["key"], length > 0
    if length.max(initial=0) > MOST_CHARACTERS:
        text = text.str.head(MOST_CHARACTERS)
        code = text.hash().to_numpy()
    if (record[MOST_VALUES:] == record[:-MOST_VALUES]).any():
        usable[usable] = places(record[usable]) < MOST_VALUES
    if not usable.all():
        record, text, code = record[usable], text.filter(pl.Series(usable)), code[usable]
    return record, text.rechunk(), code
