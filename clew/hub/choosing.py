"""Chooses entities' values, for all properties at once, from those that records and stewards assert."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from clew.hub.rows import ABSENT, Flags, Numbers, taken
from clew.model.cleaned import STATUS
from clew.model.vocabulary import Property, ValueType, Vocabulary

_SHORT_NAME_LENGTH = 2  # "J" or "J."
_VALID, _INVALID = (STATUS.categories.index_of(status) for status in ("valid", "invalid"))
_ONE_SPELLING = 80  # out of 100: `12 Mil Rd` is `12 Mill Road`
_CONTEST_BITS = np.uint64(28)

Field = tuple[str, str]
"""A type, and one of its properties."""


@dataclass(frozen=True)
class Asserted:
    """Values, sorted by field, entity and record. An entity's values for one field make a contest."""

    fields: Sequence[Field]
    field: Numbers
    entity: Numbers
    record: Numbers
    """`ABSENT` for a steward's edit, which has no value if it clears the property."""
    texts: pl.DataFrame
    """`value`, `key` and `status`."""

    def __getitem__(self, rows: Numbers) -> "Asserted":
        return Asserted(
            self.fields, self.field[rows], self.entity[rows], self.record[rows], taken(self.texts, rows)
        )

    @cached_property
    def status(self) -> Numbers:
        return self.texts["status"].to_physical().to_numpy()

    @cached_property
    def cleared(self) -> Flags:
        return self.texts["value"].is_null().to_numpy()

    @cached_property
    def contest(self) -> Numbers:
        opens = np.ones(len(self.field), bool)
        opens[1:] = (self.field[1:] != self.field[:-1]) | (self.entity[1:] != self.entity[:-1])
        contests: Numbers = opens.cumsum() - 1
        return contests


def choose(asserted: Asserted, records: pl.DataFrame, vocabulary: Vocabulary) -> Flags:
    """Whether each row holds a chosen value. `records` has each record's source and recency."""
    values, contest = asserted.texts["value"], asserted.contest
    chosen: Flags = (asserted.status != _INVALID) & ~asserted.cleared
    # Most entities have one value, or several records that agree on it. Only the rest need ranking.
    disputes = (contest[1:] == contest[:-1]) & values[1:].ne_missing(values[:-1]).to_numpy()
    disputed = np.zeros(len(contest), bool)
    disputed[contest[1:][disputes]] = True
    if len(rows := np.flatnonzero(disputed[contest] & (chosen | asserted.cleared))):
        rivals = _Rivals(asserted[rows], records, vocabulary)
        rivals.note_leaders(asserted, chosen & ~disputed[contest])
        chosen[rows] &= rivals.winners()
        if (astray := rivals.astray(asserted)).any():
            # Such a value counts only where a record that is not astray gives it too.
            chosen &= _shared(contest, np.flatnonzero(chosen & ~astray))
    return chosen


def merits(
    asserted: Asserted, records: pl.DataFrame, vocabulary: Vocabulary, leads: Flags
) -> dict[str, Numbers | Flags]:
    """What `choose` ranks the rows of one field by, weightiest first. More is better in each.

    `leads`: whether each row's record gave the chosen value of the property that this one follows.
    """
    rivals = _Rivals(asserted, records, vocabulary)
    [rules] = rivals.rules
    names = "valid", "follows", "spelt", *rules, "spelling", "first"
    return dict(zip(names, rivals.ranking(leads), strict=True))


class _Rivals:
    """The values of disputed contests."""

    def __init__(self, asserted: Asserted, records: pl.DataFrame, vocabulary: Vocabulary) -> None:
        self._asserted, self._records, self._vocabulary = asserted, records, vocabulary
        self._declared = [vocabulary.types[type_name].properties[name] for type_name, name in asserted.fields]
        self.rules = [declared.choose or vocabulary.choose for declared in self._declared]
        value = pl.col("value")
        measures = asserted.texts.select_seq(
            spelling=value.hash(),
            key=pl.coalesce("key", value).hash(),
            length=value.str.len_chars().fill_null(0),
        )
        self._spelling, self._key = (self._alike(measures[name].to_numpy()) for name in ("spelling", "key"))
        self._length = measures["length"].to_numpy()
        leaders = [
            (field[0], own.follows) for field, own in zip(asserted.fields, self._declared, strict=True)
        ]
        numbers = {field: number for number, field in enumerate(set(leaders) & set(asserted.fields))}
        self._follows = np.array([numbers.get(leader, ABSENT) for leader in leaders])
        self._followed = np.array([numbers.get(field, ABSENT) for field in asserted.fields])
        # By followed field and record: 1 if it gave the chosen value, and -1 if it gave a plainly different
        # one. The last row and column stand for other fields, and for edits.
        self._standing = np.zeros((len(numbers) + 1, records.height + 1), np.int8)

    def note_leaders(self, asserted: Asserted, chosen: Flags) -> None:
        self._note(asserted, np.flatnonzero(chosen & (self._followed != ABSENT)[asserted.field]), 1)

    def winners(self) -> Flags:
        """Whether each row has a value that wins."""
        asserted = self._asserted
        follows = self._follows[asserted.field]
        best = self._best(np.flatnonzero(follows == ABSENT), np.zeros(len(follows), np.int8))
        agreeing = _shared(self._key, best)
        self._note(asserted, self._elsewhere(best, agreeing), -1)
        self.note_leaders(asserted, agreeing)
        following = self._best(np.flatnonzero(follows != ABSENT), self._standing[follows, asserted.record])
        return _shared(self._spelling, np.append(best, following))

    def astray(self, asserted: Asserted) -> Flags:
        """Whether each row follows a field for which its record gave something else, as an old home does."""
        astray = np.zeros(len(asserted.field), bool)
        rows = np.flatnonzero((self._follows != ABSENT)[asserted.field])
        astray[rows] = self._standing[self._follows[asserted.field[rows]], asserted.record[rows]] < 0
        return astray

    def ranking(self, standing: Numbers | Flags) -> list[Numbers | Flags]:
        return [self._asserted.status == _VALID, standing, *self._merits]

    def _note(self, asserted: Asserted, rows: Numbers, standing: int) -> None:
        self._standing[self._followed[asserted.field[rows]], asserted.record[rows]] = standing

    def _elsewhere(self, best: Numbers, agreeing: Flags) -> Numbers:
        """The rows of followed fields that are no spelling of what a record has won with."""
        asserted = self._asserted
        winner = np.full(len(agreeing), ABSENT)
        # A steward's edit more often mends an address than moves it.
        best = best[asserted.record[best] != ABSENT]
        winner[asserted.contest[best]] = best
        winner = winner[asserted.contest]
        rows = np.flatnonzero(~agreeing & (winner != ABSENT) & (self._followed != ABSENT)[asserted.field])
        if not len(rows):
            return rows
        own, won = (taken(asserted.texts["key"], side).to_list() for side in (rows, winner[rows]))
        different: Numbers = rows[process.cpdist(own, won, scorer=fuzz.token_set_ratio) < _ONE_SPELLING]
        return different

    def _best(self, rows: Numbers, standing: Numbers) -> Numbers:
        """Of the rows of some whole contests, one for each value that is chosen."""
        asserted = self._asserted
        rows = _highest(rows, asserted.contest, asserted.record == ABSENT)
        # A contest has one place to win, or one for each key if it takes many. The two kinds never overlap.
        many = np.array([declared.many for declared in self._declared])[asserted.field]
        places = np.where(many, len(many) + self._key, asserted.contest)
        for merit in self.ranking(standing):
            rows = _highest(rows, places, merit)
        return rows

    @cached_property
    def _merits(self) -> list[Numbers | Flags]:
        """What else makes a value better, weightiest first. More is better in each."""
        given = np.array([declared.type == ValueType.GIVEN_NAME for declared in self._declared])
        spelt_out = given[self._asserted.field] & (self._length > _SHORT_NAME_LENGTH)
        # Last, the commonest spelling and then the first record, so that ties fall to one record throughout.
        return [spelt_out, *self._rules(), _counts(self._spelling), -np.arange(len(spelt_out))]

    def _rules(self) -> Iterator[Numbers]:
        """The merit of each row under its own field's first rule, then under its second, and so on."""
        asserted = self._asserted
        merits = {
            "priority": self._trust(),
            "frequent": _counts(self._key),
            "recent": self._records["recency"].to_physical().to_numpy()[asserted.record],
        }
        rules = self.rules
        for place in range(max(map(len, rules))):
            applies = (np.array([own[place : place + 1] == (rule,) for own in rules]) for rule in merits)
            yield np.select([flags[asserted.field] for flags in applies], list(merits.values()))

    def _trust(self) -> Numbers:
        orders = [self._priority(declared) for declared in self._declared]
        trust = np.zeros(len(self._key), np.int64)
        for sources in set(orders) - {()}:
            held = self._records["source"]
            trusted = held.replace_strict({name: _rank(name, sources) for name in held.unique()}).to_numpy()
            rows = np.array([own == sources for own in orders])[self._asserted.field]
            trust[rows] = trusted[self._asserted.record[rows]]
        return trust

    def _priority(self, declared: Property) -> tuple[str, ...]:
        return declared.priority or self._vocabulary.priority

    def _alike(self, hashes: NDArray[np.uint64]) -> Numbers:
        """A number for each row, which those of one contest share if they have one hash."""
        marks = self._asserted.contest.astype(np.uint64) << (64 - _CONTEST_BITS) | hashes >> _CONTEST_BITS
        order = marks.argsort(kind="stable")  # which is quick, as they are nearly in order
        numbers = np.empty(len(marks), np.int64)
        numbers[order] = np.append(0, marks[order][1:] != marks[order][:-1]).cumsum()
        return numbers


def _rank(source: str, priority: tuple[str, ...]) -> int:
    """Higher for a more trusted source. A workbook's name stands for its sheets."""
    listed = (name for name in (source, source.partition(".")[0]) if name in priority)
    return next((len(priority) - priority.index(name) for name in listed), 0)


def _highest(rows: Numbers, places: Numbers, merits: Numbers | Flags) -> Numbers:
    """The rows that have as much merit as any that compete for their place."""
    place, merit = places[rows], merits[rows].astype(np.int64, copy=False)
    most = np.empty(2 * len(places), np.int64)
    most[place] = merit
    np.maximum.at(most, place, merit)
    highest: Numbers = rows[merit == most[place]]
    return highest


def _counts(numbers: Numbers) -> Numbers:
    return np.bincount(numbers)[numbers]


def _shared(numbers: Numbers, rows: Numbers) -> Flags:
    """Whether each row has the number of one of these."""
    held = np.zeros(len(numbers), bool)
    held[numbers[rows]] = True
    return held[numbers]
