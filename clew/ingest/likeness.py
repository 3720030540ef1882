"""Whether a row is still about the thing that its id stood for, or the source has reused the id."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np
import polars as pl

from clew.clean import clean_column, fold
from clew.clean.kernels import first_of, repeated
from clew.hub.rows import where
from clew.model.clues import RAW
from clew.model.mapping import Mapping
from clew.model.vocabulary import ValueType, Vocabulary

_NAMES = ("name", "givenName", "familyName")
_LASTING = {ValueType.BIRTH_DATE, ValueType.EMAIL, ValueType.CODE}
_SHARED = {ValueType.PHONE, ValueType.STREET, ValueType.ADDRESS, ValueType.URL, ValueType.TITLE}
_UNLIKE = 55  # out of 100; names that share a word or differ by a slip score more


@dataclass(frozen=True)
class Marks:
    """The columns of a source's clues that tell one thing from another."""

    id: str | None = None
    names: tuple[str, ...] = ()
    birth_dates: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    """What stays with a person, and their relatives do not share."""
    others: tuple[str, ...] = ()
    """All that identifies, other than names."""

    @classmethod
    def of(cls, mapping: Mapping, vocabulary: Vocabulary) -> Self:
        names, types = [], {}
        for type_name in mapping.types:
            for column, target in mapping.targets(type_name, vocabulary):
                if target.property in _NAMES:
                    names.append(RAW + column)
                elif column != mapping.id and not target.kept:
                    types[RAW + column] = vocabulary.types[type_name].properties[target.property].type

        def columns(wanted: set[ValueType]) -> tuple[str, ...]:
            return tuple(column for column, value_type in types.items() if value_type in wanted)

        births, lasting = columns({ValueType.BIRTH_DATE}), columns(_LASTING)
        id_column = mapping.id and RAW + mapping.id
        return cls(id_column, tuple(dict.fromkeys(names)), births, lasting, columns(_LASTING | _SHARED))


def lives(rows: pl.DataFrame, earlier: pl.DataFrame, marks: Marks) -> pl.Series:
    """Each row's life: the latest of its id's that it could continue, or else a new one."""
    life = pl.Series("life", np.zeros(rows.height, np.uint32))
    if earlier.is_empty() or rows.is_empty():
        return life
    upserts = where(earlier, ~earlier["deleted"])
    if not upserts["life"].max() and _names_stay(rows, upserts, marks):
        return life
    upserts = upserts.sort("stands", maintain_order=True)
    # A row that leaves out the name must not hide whose id it was.
    telling = pl.col([column for column in upserts.columns if column in (*marks.names, *marks.others)])
    if upserts["position"].n_unique() > 1:
        upserts = upserts.with_columns(telling.replace("", None).forward_fill().over("id", "life"))
    last_of_each_life = upserts.filter(pl.struct("id", "life").is_last_distinct())
    numbers, ours, theirs = paired(rows, last_of_each_life)
    found = (
        theirs.select("life", "stands", "position", row=numbers, like=~_someone_else(ours, theirs, marks))
        .with_columns(life=pl.when("like").then("life").otherwise(pl.col("life").max().over("row") + 1))
        .sort("like", "stands", "position")
        .filter(pl.col("row").is_last_distinct())
    )
    return life.scatter(found["row"], found["life"])


def _names_stay(rows: pl.DataFrame, upserts: pl.DataFrame, marks: Marks) -> bool:
    """Whether each row has the name of its id's last clue, as nearly all do. Then none is someone else."""
    if not upserts["stands"].all():
        return False
    last = upserts if upserts.height == 1 else where(upserts, upserts["id"].is_last_distinct())
    _, ours, theirs = paired(rows, last)
    return all((cells(ours, name) == cells(theirs, name)).all() for name in marks.names)


def paired(rows: pl.DataFrame, clues: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame, pl.DataFrame]:
    """Each row and clue that have one id: the rows' numbers, the rows, and the clues in the same order."""
    if rows.height == clues.height == 1 and rows["id"][0] == clues["id"][0]:  # a join takes 0.3 ms
        return pl.Series("row", [0], pl.UInt32), rows, clues
    pairs = rows.select("id").with_row_index("row").join(clues.select("id").with_row_index("clue"), on="id")
    return pairs["row"], rows[pairs["row"]], clues[pairs["clue"]]


def cells(frame: pl.DataFrame, column: str) -> pl.Series:
    """A raw column for comparing, in which a cell that is absent counts as empty."""
    found: pl.Series | None = frame.get_column(column, default=None)
    if found is not None and not found.has_nulls():
        return found
    empty = repeated("", frame.height)
    return empty if found is None else first_of(found, empty)


def agreement(
    ours: pl.DataFrame, theirs: pl.DataFrame, columns: Iterable[str]
) -> tuple[pl.Series, pl.Series]:
    """For each pair of rows, how many of these cells both fill, and on how many of those they agree."""
    agreeing = filled = pl.zeros(ours.height, pl.UInt32, eager=True)
    for column in columns:
        left, right = (
            cells(side, column).str.to_lowercase().str.replace_all(r"\W", "") for side in (ours, theirs)
        )
        both = (left != "") & (right != "")
        filled = filled + both.cast(pl.UInt32)
        agreeing = agreeing + (both & (left == right)).cast(pl.UInt32)
    return filled, agreeing


def _someone_else(ours: pl.DataFrame, theirs: pl.DataFrame, marks: Marks) -> pl.Series:
    """People marry and companies are renamed, so a new name alone is never enough."""
    if not marks.names or ours.is_empty():
        return pl.repeat(False, ours.height, eager=True)
    from rapidfuzz import fuzz, process

    def dissimilar(one: pl.Series, other: pl.Series) -> pl.Series:
        alike = process.cpdist(one.to_list(), other.to_list(), scorer=fuzz.token_set_ratio)
        return (one != "") & (other != "") & pl.Series(alike < _UNLIKE)

    left, right = (
        fold(
            pl.select(pl.concat_str((pl.lit(cells(side, c)) for c in marks.names), separator=" ")).to_series()
        )
        for side in (ours, theirs)
    )
    ours, theirs = (
        side.with_columns(_birth_dates(cells(side, column)).alias(column) for column in marks.birth_dates)
        for side in (ours, theirs)
    )
    filled, agreeing = agreement(ours, theirs, marks.others)
    unlike = dissimilar(left, right) & (2 * agreeing < filled)
    # Someone else of the same family, or with the same given name.
    born = agreement(ours, theirs, marks.birth_dates)[0] > 0
    filled, agreeing = agreement(ours, theirs, marks.lasting)
    words = left.str.split(" "), right.str.split(" ")
    mine, yours = (one.list.set_difference(other).list.join(" ") for one, other in (words, words[::-1]))
    unlike |= dissimilar(mine, yours) & born & (agreeing == 0)
    return unlike


def _birth_dates(raw: pl.Series) -> pl.Series:
    """Equal for any two spellings of a date, whichever way round its day and month are."""
    read = clean_column(raw, ValueType.BIRTH_DATE, today=datetime.now(UTC).date())
    parts = read["key"].str.split("-").list.sort().list.join("")
    return raw.clear(len(raw)).scatter(read["record"], parts)
