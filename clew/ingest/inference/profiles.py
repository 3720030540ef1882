"""What a source's columns look like, judged from a sample that does not depend on the order of rows."""

import weakref
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from clew.clean import clean_column, is_blank
from clew.clean.cells import cells_of
from clew.ingest.inference.headers import Header, read_header, read_headers
from clew.ingest.inference.shapes import SHAPES
from clew.ingest.inference.sources import Source
from clew.ingest.inference.words import singular, split_words
from clew.model.tables import LIST_MARK
from clew.model.vocabulary import ValueType

SAMPLE_ROWS = 400  # A share of the sample is then within five points of the column's, 19 times in 20.
SKETCH_SIZE = 512
_THIN_SAMPLE = 30
_LONGEST_VALUE = 300


class Profile:
    """A source under examination. Everything is worked out when first asked for, and once."""

    def __init__(self, source: Source, today: date) -> None:
        self.source = source
        self.name = source.name
        self.rows = source.rows
        self.today = today
        self._shares: dict[str, dict[str, float]] = {}

    def with_rows(self, rows: pl.DataFrame) -> "Profile":
        """A profile of other columns of the same rows, with the same sample."""
        profile = Profile(replace(self.source, rows=rows), self.today)
        profile.digests = self.digests
        return profile

    @cached_property
    def title(self) -> Header:
        """The source's name, read as a header."""
        words = split_words(self.name)
        title = read_header(self.name, own=[singular(word) for word in words])
        # "Shops" lists shops, but "shop" is the system that the rows come from.
        system = title.subject == "Site" and all(word == singular(word) for word in words)
        return replace(title, subjects=title.subjects[:-1]) if system else title

    @cached_property
    def columns(self) -> dict[str, "Column"]:
        headers = read_headers(self.name, self.rows.columns)
        # A cycle of references would keep all the rows in memory, until the next full collection.
        return {name: Column(name, header, weakref.proxy(self)) for name, header in headers.items()}

    @cached_property
    def digests(self) -> pl.Series:
        return self.rows.hash_rows().alias("digest")

    @cached_property
    def sample(self) -> pl.Series:
        """The numbers of the sampled rows."""
        return _lowest(self.digests)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The sampled values that are not blank, as `column` and `value`, with lists unpacked."""
        parts = []
        for column in self.columns.values():
            cells = column.raw.gather(self.sample)
            if self.rows.height > SAMPLE_ROWS and (cells != "").sum() < _THIN_SAMPLE:
                # A rarely filled column is sampled on its own.
                filled = column.raw != ""
                cells = column.raw.filter(filled).gather(_lowest(self.digests.filter(filled)))
            parts.append(column.unpacked(cells))
        owners = pl.Series(self.rows.columns).gather(np.repeat(np.arange(len(parts)), list(map(len, parts))))
        value = pl.col("value")
        filled_cells = pl.DataFrame({"column": owners, "value": pl.concat(parts)}).filter(~is_blank(value))
        return filled_cells.with_columns(
            value.str.strip_chars().str.head(_LONGEST_VALUE).str.replace_all(r"[\t\p{Zs}]", " ")
        )

    @cached_property
    def values(self) -> dict[str, pl.Series]:
        parts = self.cells.partition_by("column", as_dict=True)
        return {str(name): part["value"] for (name,), part in parts.items()}

    def shares(self, shape: str) -> dict[str, float]:
        """For each column, the share of its values that have the shape."""
        if shape not in self._shares:
            fits = self.cells.select("column", fits=SHAPES[shape]().fill_null(False))
            self._shares[shape] = dict(fits.group_by("column").mean().iter_rows())
        return self._shares[shape]


@dataclass(eq=False)
class Column:
    name: str
    header: Header
    profile: Profile = field(repr=False)

    @cached_property
    def raw(self) -> pl.Series:
        """Every cell. The name is changed because Polars would take a header such as * for a pattern."""
        return self.profile.rows.get_column(self.name).alias("value")

    @property
    def all_values(self) -> pl.Series:
        """Every cell, or every item where the cells are lists."""
        return self.unpacked(self.raw)

    def unpacked(self, cells: pl.Series) -> pl.Series:
        if not self.listed:
            return cells
        return cells_of(cells.to_frame(LIST_MARK), LIST_MARK)["text"].drop_nulls().alias("value")

    @property
    def listed(self) -> bool:
        return LIST_MARK in self.name

    @cached_property
    def values(self) -> pl.Series:
        """A sample of the values that are not blank."""
        return self.profile.values.get(self.name, pl.Series("value", [], pl.String))

    @cached_property
    def sketch(self) -> dict[int, str]:
        """The distinct values with the lowest hashes, in any letter case.

        Every column picks the same values if it has them, so two sketches show how two columns overlap.
        """
        values = self.all_values.str.strip_chars()
        values = values.filter(values != "")
        hashes = values.str.to_lowercase().hash()
        # Finding the distinct hashes is the costly step, and the lowest few mostly hold enough.
        few = hashes.bottom_k(8 * SKETCH_SIZE).unique()
        distinct = few if len(few) >= SKETCH_SIZE else hashes.unique()
        chosen = hashes.is_in(distinct.bottom_k(SKETCH_SIZE).implode())
        lowest = pl.DataFrame({"hash": hashes, "value": values}).filter(chosen).unique()
        return dict(lowest.sort("hash", "value").iter_rows())

    @cached_property
    def distinct(self) -> int:
        return self.values.n_unique()

    @property
    def variety(self) -> float:
        """Near 1 where every value differs, and near 0 where a few repeat."""
        return self.distinct / max(len(self.values), 1)

    def share(self, shape: str) -> float:
        """The share of its values that have one of `SHAPES`."""
        return self.profile.shares(shape).get(self.name, 0.0)

    def share_of(self, test: pl.Expr) -> float:
        """The share of its values that pass a test of the column `value`."""
        return float(self.values.to_frame().select(test.mean()).item() or 0)

    def cleaned(self, value_type: ValueType) -> pl.Series:
        """The standard form of each sampled value that can be read as the type."""
        cleaned = clean_column(self.values, value_type, today=self.profile.today)
        return cleaned.filter(pl.col("status").is_in(["valid", "ambiguous"]))["value"]

    def repeats(self, ids: pl.Series) -> bool:
        return self.raw.str.strip_chars().eq_missing(ids).all()

    def share_valid(self, value_type: ValueType) -> float:
        return len(self.cleaned(value_type)) / max(len(self.values), 1)


def _lowest(digests: pl.Series) -> pl.Series:
    return digests.to_frame().with_row_index().bottom_k(SAMPLE_ROWS, by="digest").sort("digest")["index"]
