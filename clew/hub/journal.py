"""The clue journal, and what its entries add up to at any offset."""

import threading
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.entries import (
    Act,
    Decision,
    Extend,
    JournalEntry,
    Load,
    Part,
    Purpose,
    Remap,
    Restrict,
    Retrain,
    Training,
    Undo,
)
from clew.hub.log import Log, Logged, Segments
from clew.hub.outline import Loads, Outline, parts_of
from clew.hub.postings import Entries, Postings, packed, rows_of
from clew.hub.rows import where
from clew.model.clues import CLUES
from clew.model.errors import NotFoundError
from clew.model.mapping import Mapping, with_kept_properties
from clew.model.vocabulary import Vocabulary

Kind = TypeVar("Kind")
Written = Sequence[Logged[JournalEntry]]
Parts = Sequence[Logged[Part]]

_EARLIER_STATES = 16
_NO_CLUES = pl.Schema({**CLUES, "stands": pl.Boolean()}).to_frame()


class Journal(Log[JournalEntry]):
    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        super().__init__("journal", folder, catalogue, TypeAdapter(JournalEntry))
        self._latest = JournalState((), Outline(), self)
        self._earlier: dict[tuple[int, ...], JournalState] = {}
        self._directories: dict[str, _Directory] = defaultdict(_Directory)
        self._indexing = threading.Lock()

    def state(self) -> "JournalState":
        state = self._latest
        entries = self.entries()
        if news := entries[len(state.entries) :]:
            self._remember(state)
            state = self._latest = JournalState(entries, state.outline.extended(news), self)
        return state

    def earlier(self, state: "JournalState", offset: int, later: Written) -> "JournalState":
        """The few earlier states that are in use are kept, with all that they have worked out."""
        known = self._earlier.get((offset, *(logged.offset for logged in later)))
        found = known or JournalState(state.entries[:offset], state.outline.until(offset), self, later)
        self._remember(found)
        return found

    def clues_of(self, parts: Parts, ids: pl.Series) -> list[tuple[int, pl.DataFrame]]:
        """Some records' clues, with their loads' offsets, from all the parts of one source up to some offset.

        It remembers each segment's ids, to pass it over next time.
        """
        with self._indexing:
            directory, found = self._directories[parts[0].entry.source], []
            for number in np.unique(rows_of(directory.ids.find(ids.hash().to_numpy()))).tolist():
                offset, segment = directory.segments[number]
                if offset <= parts[-1].offset:
                    found += [(offset, _among(frame, ids)) for frame in self.frames((segment,))]
            for part in parts[directory.parts :]:
                hashes = []
                for frame in self.frames(part.entry.clues):
                    hashes.append(frame["id"].hash().to_numpy())
                    found.append((part.offset, _among(frame, ids)))
                directory.file(part, hashes)
        return [(offset, frame) for offset, frame in found if frame.height]

    def _remember(self, state: "JournalState") -> None:
        key = (len(state.entries), *(logged.offset for logged in state.later))
        others = [item for item in list(self._earlier.items()) if item[0] != key]
        self._earlier = dict(others[-_EARLIER_STATES:]) | {key: state}


@dataclass
class _Directory:
    """Which segments hold which of one source's ids, for its first so many parts."""

    parts: int = 0
    segments: list[tuple[int, str]] = field(default_factory=list)
    """Each with the offset of its load."""
    ids: Postings = field(default_factory=Postings)

    def file(self, part: Logged[Part], hashes: list[Entries]) -> None:
        for segment, own in zip(part.entry.clues, hashes, strict=True):
            self.ids.add(packed(own, np.array(len(self.segments))))
            self.segments.append((part.offset, segment))
        self.parts += 1


def _among(clues: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    return where(clues, clues["id"].is_in(ids.implode()))


@dataclass(frozen=True)
class JournalState:
    """The journal up to one offset. An entry that was undone counts as never made."""

    entries: Written
    outline: Outline
    journal: Journal | None
    """None before the hub exists."""
    later: Written = ()
    """Models that were learnt for this state, and so follow it in the journal."""

    @classmethod
    def empty(cls) -> "JournalState":
        return cls((), Outline(), None)

    def at(self, offset: int, models: Iterable[int] = ()) -> "JournalState":
        """As it was at that offset, with the models at these later ones, which were learnt for it."""
        later = tuple(self.entries[at - 1] for at in sorted(models) if at > offset)
        if self.journal is None or (offset >= len(self.entries) and not later):
            return self
        return self.journal.earlier(self, offset, later)

    def supposing(self, act: JournalEntry) -> "JournalState":
        """As it would be if the act came next."""
        logged = Logged(len(self.entries) + 1, datetime.now(UTC), act)
        return JournalState([*self.entries, logged], self.outline.extended([logged]), self.journal)

    def frames(self, segments: Segments) -> Iterable[pl.DataFrame]:
        return self.journal.frames(segments) if self.journal else ()

    @cached_property
    def last_act(self) -> int:
        """The offset that entities must reflect to be current."""
        return next((logged.offset for logged in reversed(self.entries) if isinstance(logged.entry, Act)), 0)

    @cached_property
    def undone(self) -> frozenset[int]:
        offsets = set()
        for logged in reversed(self.outline.notable):  # newest first, since an undo can be undone too
            if isinstance(logged.entry, Undo) and logged.offset not in offsets:
                offsets.add(logged.entry.offset)
        return frozenset(offsets)

    def standing(self, kind: type[Kind]) -> list[Logged[Kind]]:
        """The entries of this kind that are not undone, oldest first."""
        entries = self.entries if issubclass(Load, kind) else self.outline.notable
        return [
            Logged(logged.offset, logged.recorded_at, logged.entry)
            for logged in (*entries, *self.later)
            if isinstance(logged.entry, kind) and logged.offset not in self.undone
        ]

    @cached_property
    def sources(self) -> dict[str, Parts]:
        """Each source, by name, with the parts of its standing loads."""
        parts: dict[str, Parts] = {s: self.outline.loads[s].parts for s in sorted(self.outline.loads)}
        for source in {part.entry.source for part in self._parts_at(self.undone)}:
            parts[source] = [part for part in parts[source] if part.offset not in self.undone]
        return {source: standing for source, standing in parts.items() if standing}

    @cached_property
    def mappings(self) -> dict[str, Mapping]:
        """Each source's latest standing mapping. Later loads keep the one of an undone first load alive."""
        standing: dict[str, Mapping] = {}
        loaded: dict[str, Mapping] = {}
        for logged in self.outline.notable:
            if isinstance(logged.entry, Load):
                needed = {s for s in logged.entry.mappings if s in self.sources}
                loaded |= {
                    s: logged.entry.mappings[s] for s in needed if logged.offset <= self.sources[s][-1].offset
                }
            if isinstance(logged.entry, Load | Remap | Retrain) and logged.offset not in self.undone:
                standing |= logged.entry.mappings
        return {source: standing.get(source) or loaded[source] for source in self.sources}

    @cached_property
    def extension(self) -> str:
        """The user's additions to the vocabulary, as YAML."""
        return next((logged.entry.yaml for logged in reversed(self.standing(Extend))), "")

    @property
    def declared(self) -> Vocabulary:
        return _declared(self.extension)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The declared vocabulary, with the properties that mappings keep."""
        return with_kept_properties(self.declared, self.mappings.values())

    @cached_property
    def trainings(self) -> dict[str, Logged[Training]]:
        """The latest model of each type."""
        return {t.entry.type: t for t in self.standing(Training) if t.entry.basis not in self.undone}

    @cached_property
    def retraining(self) -> Logged[Retrain] | None:
        """The latest request to retrain, whose settings hold until the next."""
        return next(reversed(self.standing(Retrain)), None)

    @cached_property
    def decisions(self) -> list[Logged[Decision]]:
        return self.standing(Decision)

    @cached_property
    def purposes(self) -> dict[str, Purpose]:
        return {logged.entry.name: logged.entry for logged in self.standing(Purpose)}

    @cached_property
    def restrictions(self) -> dict[str, tuple[str, ...]]:
        """By name, in lower case, the roles that see each restricted source."""
        last = {logged.entry.source.casefold(): logged.entry.roles for logged in self.standing(Restrict)}
        return {name: roles for name, roles in last.items() if roles is not None}

    def roles_for(self, source: str) -> tuple[str, ...] | None:
        """None unless the source is restricted."""
        name = source.casefold()
        return self.restrictions.get(name, self.restrictions.get(name.partition(".")[0]))

    @cached_property
    def restricted(self) -> frozenset[str]:
        """Of the sources that were ever loaded."""
        return frozenset(source for source in self.outline.loads if self.roles_for(source) is not None)

    @cached_property
    def last_restriction(self) -> int:
        """The offset of the last entry that may have restricted a source."""
        notable, offsets = self.outline.notable, {0}
        for logged in notable:
            if isinstance(act := logged.entry, Restrict) or (isinstance(act, Undo) and act.offset in offsets):
                offsets.add(logged.offset)
        return max(offsets)

    def restated_since(self, earlier: "JournalState") -> list[str]:
        """The sources, of both states, whose very same clues may now be read otherwise."""
        redeclared = self.extension != earlier.extension or any(
            self.vocabulary.types[type_name].properties.get(name, declared) != declared
            for type_name, entity_type in earlier.vocabulary.types.items()
            for name, declared in entity_type.properties.items()
            if declared.kept
        )
        both = (source for source in self.mappings if source in earlier.mappings)
        flipped = self.restricted ^ earlier.restricted
        return [s for s in both if redeclared or s in flipped or self.mappings[s] != earlier.mappings[s]]

    @property
    def threshold(self) -> float | None:
        return self.retraining.entry.threshold if self.retraining else None

    def mapping(self, source: str, hidden: Container[str] = ()) -> Mapping:
        if source not in self.mappings or source in hidden:
            raise NotFoundError(f"There is no source {source!r}. `clew status` lists them.")
        return self.mappings[source]

    def columns(self, source: str) -> list[str]:
        """Every column that the source was ever loaded with."""
        return list(self._loads(source).columns)

    @property
    def last_position(self) -> int:
        return max((loads.parts[-1].entry.position for loads in self.outline.loads.values()), default=0)

    @cached_property
    def last_parts(self) -> dict[tuple[str, str | None, str | None], Logged[Part]]:
        """By source, file and sheet, the latest standing load: the one whose quarantine is current."""
        parts = (part for parts in self.sources.values() for part in parts)
        return {(part.entry.source, part.entry.file, part.entry.sheet): part for part in parts}

    def parts_since(self, earlier: "JournalState") -> list[Logged[Part]]:
        """The parts that stand now and did not then, or the other way round."""
        then = len(earlier.entries)
        new = (
            part for loads in self.outline.loads.values() for part in loads.parts[loads.count_until(then) :]
        )
        flipped = self._parts_at(offset for offset in self.undone ^ earlier.undone if offset <= then)
        return flipped + [part for part in new if part.offset not in self.undone]

    def turnover_since(self, earlier: "JournalState") -> Counter[str]:
        """By source, how many clues those parts hold."""
        then = len(earlier.entries)
        clues = Counter[str]()
        for source, loads in self.outline.loads.items():
            clues[source] = loads.turnovers[-1] - loads.turnovers[loads.count_until(then)]
        for part in self._parts_at(self.undone ^ earlier.undone):
            clues[part.entry.source] += part.entry.counts.turnover * (1 if part.offset <= then else -1)
        return clues

    def clues(self, source: str, ids: pl.Series | None = None) -> pl.DataFrame:
        """Every clue of the source, or of some of its ids, oldest first, and whether it `stands`."""
        parts = self._loads(source).parts
        if ids is None or self.journal is None or not parts:
            found = [(part.offset, frame) for part in parts for frame in self.frames(part.entry.clues)]
        else:
            found = self.journal.clues_of(parts, ids)
        frames = (frame.with_columns(stands=offset not in self.undone) for offset, frame in found)
        clues = pl.concat([_NO_CLUES, *frames], how="diagonal")
        if any(offset in self._ever_undone for offset, _ in found):
            # A load that repeated a clue keeps it standing, and puts it after whatever came between.
            repeated = (
                frame.with_columns(repeated=pl.lit(part.entry.position, pl.Int64))
                for part in self.sources.get(source, [])
                for frame in self.frames(part.entry.confirmed)
            )
            empty = pl.DataFrame(schema={"clue": pl.Int64, "repeated": pl.Int64})
            last = pl.concat([empty, *repeated]).group_by("clue").max()
            clues = clues.join(last, on="clue", how="left", maintain_order="left")
            clues = clues.with_columns(pl.col("stands") | pl.col("repeated").is_not_null())
            return clues.sort(pl.coalesce("repeated", "position"), maintain_order=True).drop("repeated")
        return clues

    def records(self, source: str, ids: pl.Series | None = None) -> pl.DataFrame:
        """The clue that stands for each of the source's live records."""
        return upserts(latest(self.clues(source, ids)))

    @cached_property
    def _ever_undone(self) -> set[int]:
        return {logged.entry.offset for logged in self.outline.notable if isinstance(logged.entry, Undo)}

    def _loads(self, source: str) -> Loads:
        return self.outline.loads.get(source) or Loads()

    def _parts_at(self, offsets: Iterable[int]) -> list[Logged[Part]]:
        return [part for offset in sorted(offsets) for part in parts_of(self.entries[offset - 1])]


def latest(clues: pl.DataFrame) -> pl.DataFrame:
    """Of what `JournalState.clues` gave, the last clue that stands for each id, be it a delete."""
    standing = where(clues, clues["stands"])
    if standing["position"].n_unique() <= 1:  # one load holds each id once
        return standing
    return standing.filter(pl.col("id").is_last_distinct())


def upserts(clues: pl.DataFrame) -> pl.DataFrame:
    return where(clues, ~clues["deleted"])


@lru_cache(maxsize=8)
def _declared(extension: str) -> Vocabulary:
    return Vocabulary.core(Vocabulary.from_yaml(extension, "The vocabulary"))
