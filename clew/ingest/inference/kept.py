"""Keeps the columns that the vocabulary does not know, and lines them up across sources."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import polars as pl

from clew.clean import is_blank
from clew.ingest.inference.formats import DATES, decimal_mark
from clew.ingest.inference.headers import CODES
from clew.ingest.inference.profiles import SKETCH_SIZE, Column, Profile
from clew.ingest.inference.words import camel_case, common_values, split_words, squashed
from clew.model.mapping import Mapping, Target
from clew.model.vocabulary import RESERVED_PROPERTIES, ValueType, Vocabulary

_NEARLY_ALL = 0.9
_LONGEST_NAME = 60
_SAME_HEADER = 0.6  # counts for as much as this overlap of values
# At most 15 digits, which survive floating point, and no leading zero, plus sign or exponent to lose.
_PLAIN_NUMBER = r"^\s*(?:-?(?:0|[1-9][0-9]{0,8})(?:[.,][0-9]{1,6})?)?\s*$"
_FREE_TEXT = frozenset({ValueType.TEXT, ValueType.CATEGORY})


def kept_type(column: Column) -> ValueType:
    """The most telling value type under which none of the column's values is changed in meaning."""
    if not column.distinct:
        return ValueType.CODE if column.header.key else ValueType.TEXT
    for shape in ("email", "url"):
        if column.share(shape) >= _NEARLY_ALL:
            return ValueType(shape)
    called_phone = column.header.concept in ("phone", "fax")
    if column.share("dialable" if called_phone else "phone") >= _NEARLY_ALL and not column.header.key:
        return ValueType.PHONE
    if column.share("date") >= _NEARLY_ALL and _says_date(column):
        return ValueType.TIMESTAMP if column.share("timestamp") else ValueType.DATE
    if _holds_money(column) or (column.share("amount") == 1 and _holds_quantities(column)):
        return ValueType.NUMBER
    if column.share("code") >= _NEARLY_ALL:
        return ValueType.CODE
    short = column.share_of(pl.col("value").str.len_chars() <= 50) >= _NEARLY_ALL
    return ValueType.CATEGORY if short and column.variety <= 0.5 else ValueType.TEXT


def _says_date(column: Column) -> bool:
    """Eight digits, or a version such as 1.2.10, are a date only if the header agrees."""
    if column.header.key or "version" in column.header.words:
        return False
    return column.share("digits") < 0.5 or column.distinct >= 10 or column.header.concept is not None


def _holds_money(column: Column) -> bool:
    """Where the header says that it is a sum, 1.234,50 € and (3.25) are spellings, and not labels."""
    stated = column.header.concept in ("amount", "price", "balance") and not column.header.loose
    return stated and decimal_mark(column) is not None and column.share_valid(ValueType.NUMBER) >= _NEARLY_ALL


def _holds_quantities(column: Column) -> bool:
    header = column.header
    if (
        header.key
        or "version" in header.words
        or header.concept in {*CODES, "postcode", "houseNumber", "phone"}
    ):
        return False
    lengths = column.values.str.len_chars()
    labels = column.share("digits") == 1 and lengths.n_unique() == 1 and lengths[0] >= 5
    if labels and header.concept not in ("amount", "price"):
        return False
    # 1,234 and 1.234 can each be read in two ways.
    unclear = (
        column.values.str.contains(r"[.,][0-9]{3}$").sum() == column.values.str.contains("[.,]").sum() > 0
    )
    others = column.all_values.filter(~column.all_values.str.contains(_PLAIN_NUMBER)).to_frame("value")
    return not unclear and bool(others.select(is_blank(pl.col("value")).all()).item())


@dataclass(eq=False)
class _Kept:
    column: Column
    value_type: ValueType
    types: frozenset[str]
    property: str = ""

    @cached_property
    def sketch(self) -> frozenset[int]:
        return frozenset(self.column.sketch)

    @cached_property
    def ceiling(self) -> float:
        return max(self.sketch) if len(self.sketch) == SKETCH_SIZE else float("inf")

    @cached_property
    def telling(self) -> bool:
        """Whether sharing its values means anything. All flags, counts and dates share theirs."""
        if self.value_type in DATES | {ValueType.NUMBER} or len(self.sketch) < 3:
            return False
        flags = common_values()["flag"]
        values = self.column.sketch.values()
        return 2 * sum(v.lower() in flags or (v.isdigit() and len(v) <= 5) for v in values) < len(values)

    def overlap(self, other: "_Kept") -> float:
        """The share of the smaller column's distinct values that the other has too."""
        ceiling = min(self.ceiling, other.ceiling)
        smaller = min(sum(value <= ceiling for value in side.sketch) for side in (self, other))
        return len(self.sketch & other.sketch) / max(smaller, 1)

    def differs_from(self, other: "_Kept") -> bool:
        """Whether two columns under one header plainly hold different things."""
        if not self.sketch or not other.sketch or (self.telling and self.sketch & other.sketch):
            return False
        kinds = {self.value_type, other.value_type}
        if ValueType.CATEGORY in kinds and kinds <= _FREE_TEXT:
            # Labels that repeat would recur in the other source.
            settled = all(len(side.column.values) >= 8 and len(side.sketch) > 1 for side in (self, other))
            flags = min(side.column.share("flag") for side in (self, other)) >= _NEARLY_ALL
            return settled and not flags and not self.sketch & other.sketch
        alike = (_FREE_TEXT, DATES, {ValueType.NUMBER, ValueType.CODE})
        return len(kinds) > 1 and not any(kinds <= family for family in alike)


class KeptProperties:
    """The kept columns of every source seen so far."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._by_property: dict[str, list[_Kept]] = defaultdict(list)
        self._by_header: dict[str, list[_Kept]] = defaultdict(list)
        self._by_value: dict[int, list[_Kept]] = defaultdict(list)
        self._unindexed: list[_Kept] = []

    def add_source(self, profile: Profile, mapping: Mapping) -> None:
        for name, targets in mapping.columns.items():
            for target in targets:
                if target.kept and name in profile.rows.schema:
                    self._add(
                        _Kept(profile.columns[name], target.kept, frozenset(mapping.types), target.property)
                    )

    def keep(self, columns: list[Column], types: tuple[str, ...], used: Collection[str]) -> dict[str, Target]:
        """A target for each of one source's columns, no two alike and none among those already `used`."""
        declared = {n for t in types for n, p in self._vocabulary.types[t].properties.items() if not p.kept}
        barred = {*used, *declared, *RESERVED_PROPERTIES}
        new = [_Kept(column, kept_type(column), frozenset(types)) for column in columns]
        for kept in new if "Product" in types else ():
            # Matching knows by these names what tells a product's variants apart.
            if (concept := kept.column.header.concept) in ("colour", "size") and concept not in barred:
                kept.property, kept.value_type = concept, ValueType.CATEGORY
                barred.add(concept)
        matches = [(score, kept, peer) for kept in new for score, peer in self._matches(kept)]
        for _, kept, peer in sorted(matches, key=lambda match: (-match[0], match[2].property)):
            if not kept.property and peer.property not in barred:
                kept.property = peer.property
                # Sources that disagree on a value type leave the property as plain text.
                if peer.value_type in _FREE_TEXT and kept.value_type in _FREE_TEXT:
                    kept.value_type = peer.value_type
                barred.add(peer.property)
        for kept in new:
            kept.property = kept.property or self._fresh_name(kept, barred)
            barred.add(kept.property)
        for kept in new:
            self._add(kept)
        return {kept.column.name: Target(property=kept.property, kept=kept.value_type) for kept in new}

    def _add(self, kept: _Kept) -> None:
        self._by_property[kept.property].append(kept)
        self._by_header[squashed(kept.column.name)].append(kept)
        self._unindexed.append(kept)

    def _matches(self, kept: _Kept) -> list[tuple[float, _Kept]]:
        """Other sources' columns that seem to hold the same thing, each with a score."""
        profile = kept.column.profile

        def comparable(peer: _Kept) -> bool:
            return bool(peer.types & kept.types) and peer.column.profile is not profile

        # Sketching reads a whole column, so it waits until there is something to compare.
        for peer in list(filter(comparable, self._unindexed)):
            self._unindexed.remove(peer)
            for value in peer.sketch if peer.telling else ():
                self._by_value[value].append(peer)

        scores = {
            peer: _SAME_HEADER
            for peer in filter(comparable, self._by_header[squashed(kept.column.name)])
            if not kept.differs_from(peer) and not _numbered_only(kept.column)
        }
        if self._by_value and kept.telling:
            sharing = dict.fromkeys(
                peer for value in sorted(kept.sketch) for peer in self._by_value.get(value, ())
            )
            for peer in filter(comparable, sharing):
                # A third of the values in common is much for names or codes, and little for a few labels.
                shared, overlap = len(kept.sketch & peer.sketch), kept.overlap(peer)
                if (shared >= 3 and overlap >= 0.75) or (shared >= 10 and overlap >= 0.3):
                    scores[peer] = scores.get(peer, 0) + overlap
        return [(score, peer) for peer, score in scores.items()]

    def _fresh_name(self, kept: _Kept, barred: Collection[str]) -> str:
        plain = camel_case(kept.column.name)[:_LONGEST_NAME]
        prefixed = camel_case(" ".join([*split_words(kept.column.profile.name)[:2], plain]))[:_LONGEST_NAME]

        def free(name: str) -> bool:
            return name not in barred and not any(kept.types & peer.types for peer in self._by_property[name])

        if free(plain):
            return plain
        return prefixed if free(prefixed) else next(n for i in count(2) if free(n := f"{prefixed}{i}"))


def _numbered_only(column: Column) -> bool:
    """A header such as column_3 says where a column stands, and nothing of what it holds."""
    words = {word for word in column.header.words if len(word) > 1 or not word.isascii()}
    return words <= {"column", "col", "field", "unnamed", "var"} and not column.header.key
