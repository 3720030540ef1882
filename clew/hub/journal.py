"""The clue journal, and what its entries add up to at any offset."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.entries import Act, Decision, Extend, JournalEntry, Load, Part, Remap, Retrain, Training, Undo
from clew.hub.log import Log, Logged, Segments
from clew.hub.postings import Postings, packed, rows_of
from clew.model.clues import CLUES
from clew.model.errors import NotFoundError
from clew.model.mapping import Mapping, with_kept_properties
from clew.model.vocabulary import Vocabulary

Kind = TypeVar("Kind")

_EARLIER_STATES = 16


class Journal(Log[JournalEntry]):
    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        super().__init__("journal", folder, catalogue, TypeAdapter(JournalEntry))
        self._latest = JournalState((), self)
        self._earlier: dict[tuple[int, ...], JournalState] = {}
        self._indexed: dict[str, int] = {}
        self._ids = Postings()
        self._indexing = threading.Lock()

    def state(self) -> "JournalState":
        entries = self.entries()
        state = self._latest
        if len(state.entries) != len(entries):
            state = self._latest = JournalState(entries, self)
        return state

    def earlier(self, offset: int, later: tuple[Logged[JournalEntry], ...]) -> "JournalState":
        """The few earlier states that are in use are kept, with all that they have worked out."""
        key = (offset, *(logged.offset for logged in later))
        state = self._earlier.pop(key, None) or JournalState(self.entries()[:offset], self, later)
        self._earlier = dict(list(self._earlier.items())[-_EARLIER_STATES:]) | {key: state}
        return state

    def clues_of(self, segments: Segments, ids: pl.Series) -> Iterator[tuple[str, pl.DataFrame]]:
        """Some records' clues, by segment. It remembers each segment's ids, to pass it over next time."""
        with self._indexing:
            holding = set(rows_of(self._ids.find(ids.hash().to_numpy())).tolist())
            wanted = [s for s in segments if s not in self._indexed or self._indexed[s] in holding]
        for segment, frame in zip(wanted, self.frames(tuple(wanted)), strict=True):
            with self._indexing:
                if segment not in self._indexed:
                    number = self._indexed[segment] = len(self._indexed)
                    self._ids.add(packed(frame["id"].hash().to_numpy(), np.array(number)))
            yield segment, frame.filter(pl.col("id").is_in(ids.implode()))


@dataclass(frozen=True)
class JournalState:
    """The journal up to one offset. An entry that was undone counts as never made."""

    entries: Sequence[Logged[JournalEntry]]
    journal: Journal | None
    """None before the hub exists."""
    later: Sequence[Logged[JournalEntry]] = ()
    """Models that were learnt for this state, and so follow it in the journal."""

    @classmethod
    def empty(cls) -> "JournalState":
        return cls((), None)

    def at(self, offset: int, models: Iterable[int] = ()) -> "JournalState":
        """As it was at that offset, with the models at these later ones, which were learnt for it."""
        later = tuple(self.entries[at - 1] for at in sorted(models) if at > offset)
        if self.journal is None or (offset >= len(self.entries) and not later):
            return self
        return self.journal.earlier(offset, later)

    def supposing(self, act: JournalEntry) -> "JournalState":
        """As it would be if the act came next."""
        return JournalState(
            [*self.entries, Logged(len(self.entries) + 1, datetime.now(UTC), act)], self.journal
        )

    def frames(self, segments: Segments) -> Iterable[pl.DataFrame]:
        return self.journal.frames(segments) if self.journal else ()

    @cached_property
    def last_act(self) -> int:
        """The offset that entities must reflect to be current."""
        return next((logged.offset for logged in reversed(self.entries) if isinstance(logged.entry, Act)), 0)

    @cached_property
    def undone(self) -> frozenset[int]:
        offsets = set()
        for logged in reversed(self.entries):  # newest first, since an undo can be undone too
            if isinstance(logged.entry, Undo) and logged.offset not in offsets:
                offsets.add(logged.entry.offset)
        return frozenset(offsets)

    def standing(self, kind: type[Kind]) -> list[Logged[Kind]]:
        """The entries of this kind that are not undone, oldest first."""
        return [
            Logged(logged.offset, logged.recorded_at, logged.entry)
            for logged in (*self.entries, *self.later)
            if isinstance(logged.entry, kind) and logged.offset not in self.undone
        ]

    @cached_property
    def sources(self) -> dict[str, list[Logged[Part]]]:
        """Each source, by name, with the parts of its standing loads."""
        return {
            source: standing
            for source, parts in sorted(self._parts.items())
            if (standing := [part for part in parts if part.offset not in self.undone])
        }

    @cached_property
    def mappings(self) -> dict[str, Mapping]:
        """Each source's latest standing mapping. Later loads keep the one of an undone first load alive."""
        standing: dict[str, Mapping] = {}
        loaded: dict[str, Mapping] = {}
        for logged in self.entries:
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

    def restated_since(self, earlier: "JournalState") -> list[str]:
        """The sources, of both states, whose very same clues may now be read otherwise."""
        redeclared = self.extension != earlier.extension or any(
            self.vocabulary.types[type_name].properties.get(name, declared) != declared
            for type_name, entity_type in earlier.vocabulary.types.items()
            for name, declared in entity_type.properties.items()
            if declared.kept
        )
        both = (source for source in self.mappings if source in earlier.mappings)
        return [source for source in both if redeclared or self.mappings[source] != earlier.mappings[source]]

    @property
    def threshold(self) -> float | None:
        return self.retraining.entry.threshold if self.retraining else None

    def mapping(self, source: str) -> Mapping:
        if source not in self.mappings:
            raise NotFoundError(f"There is no source {source!r}. `clew status` lists them.")
        return self.mappings[source]

    def columns(self, source: str) -> list[str]:
        """Every column that the source was ever loaded with."""
        return list(
            dict.fromkeys(name for part in self._parts.get(source, ()) for name in part.entry.columns)
        )

    @cached_property
    def last_parts(self) -> dict[tuple[str, str | None, str | None], Logged[Part]]:
        """By source, file and sheet, the latest standing load: the one whose quarantine is current."""
        parts = (part for parts in self.sources.values() for part in parts)
        return {(part.entry.source, part.entry.file, part.entry.sheet): part for part in parts}

    def parts_since(self, earlier: "JournalState") -> list[Logged[Part]]:
        """The parts that stand now and did not then, or the other way round."""
        flipped = self.undone ^ earlier.undone
        return [
            part
            for parts in self._parts.values()
            for part in parts
            if (
                part.offset not in self.undone
                if part.offset > len(earlier.entries)
                else part.offset in flipped
            )
        ]

    def clues(self, source: str, ids: pl.Series | None = None) -> pl.DataFrame:
        """Every clue of the source, or of some of its ids, oldest first, and whether it `stands`."""
        parts = self._parts.get(source, [])
        stands = {segment: part.offset not in self.undone for part in parts for segment in part.entry.clues}
        found: Iterable[tuple[str, pl.DataFrame]]
        if ids is None or self.journal is None:
            found = zip(stands, self.frames(tuple(stands)), strict=True)
        else:
            found = self.journal.clues_of(tuple(stands), ids)
        frames = (frame.with_columns(stands=stands[segment]) for segment, frame in found)
        clues = pl.concat([pl.Schema({**CLUES, "stands": pl.Boolean()}).to_frame(), *frames], how="diagonal")
        if any(part.offset in self._ever_undone for part in parts):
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
        return latest(self.clues(source, ids)).filter(~pl.col("deleted"))

    @cached_property
    def _ever_undone(self) -> set[int]:
        return {logged.entry.offset for logged in self.entries if isinstance(logged.entry, Undo)}

    @cached_property
    def _parts(self) -> dict[str, list[Logged[Part]]]:
        parts = defaultdict(list)
        for logged in self.entries:
            if isinstance(logged.entry, Load):
                for part in logged.entry.parts:
                    parts[part.source].append(Logged(logged.offset, logged.recorded_at, part))
        return dict(parts)


def latest(clues: pl.DataFrame) -> pl.DataFrame:
    """Of what `JournalState.clues` gave, the last clue that stands for each id, be it a delete."""
    standing = clues.filter("stands")
    if standing["position"].n_unique() <= 1:  # one load holds each id once
        return standing
    return standing.filter(pl.col("id").is_last_distinct())


@lru_cache(maxsize=8)
def _declared(extension: str) -> Vocabulary:
    return Vocabulary.core(Vocabulary.from_yaml(extension, "The vocabulary"))
