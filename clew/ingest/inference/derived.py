"""Columns that are computed from a source's own, and that inference then judges in their place."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from clew.clean import with_computed
from clew.ingest.inference.profiles import Profile
from clew.model.mapping import DateOrder, Mapping


@dataclass(frozen=True)
class Derived:
    replaced: tuple[str, ...]
    """The columns that they are made from."""
    computed: dict[str, str]
    """The SQL of each, under a header that says what it holds."""
    order: DateOrder | None = None
    """How the SQL writes a date, if that does not depend on the rows."""

    def unlike(self, taken: Collection[str]) -> "Derived":
        """With names that are none of those `taken`."""
        computed = {free_name(name, taken): sql for name, sql in self.computed.items()}
        return Derived(self.replaced, computed, self.order)

    def sampled(self, profile: Profile) -> pl.DataFrame:
        """The columns' values for the rows of the sample."""
        rows = pl.DataFrame([profile.rows.get_column(name).gather(profile.sample) for name in self.replaced])
        own = self.unlike(self.replaced).computed
        found = with_computed(rows, own)
        return pl.DataFrame({name: found[free] for name, free in zip(self.computed, own, strict=True)})

    def in_profile(self, profile: Profile) -> Profile:
        """A profile with these columns in place of the others. They are blank outside its sample."""
        blank = pl.Series([""]).new_from_index(0, profile.rows.height)
        added = [
            blank.alias(column.name).scatter(profile.sample, column.fill_null(""))
            for column in self.sampled(profile)
        ]
        columns = [
            column
            for own in profile.rows
            for column in (added if own.name == self.replaced[0] else [own])
            if column.name not in self.replaced
        ]
        return profile.with_rows(pl.DataFrame(columns))

    def in_mapping(self, mapping: Mapping) -> Mapping:
        """The mapping that was inferred from `in_profile`, with the SQL that it needs."""
        columns = mapping.columns | dict.fromkeys(self.replaced, ())
        for name in self.computed if self.order else ():
            columns[name] = tuple(t.model_copy(update={"order": self.order}) for t in columns.get(name, ()))
        return mapping.model_copy(update={"columns": columns, "computed": self.computed | mapping.computed})


def free_name(name: str, taken: Collection[str]) -> str:
    """A name for a computed column that reads as the same header. SQL ignores letter case."""
    lower = {other.lower() for other in taken}
    while name.lower() in lower:
        name += "_"
    return name


def cell(column: str) -> str:
    """A column's name in SQL."""
    quoted = column.replace('"', '""')
    return f'"{quoted}"'
