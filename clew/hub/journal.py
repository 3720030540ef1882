"""The clue journal, and what its entries add up to at any offset."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import polars as pl
from pydantic import TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.entries import Act, Extend, JournalEntry, Load, Part, Remap, Training, Undo
from clew.hub.log import Log, Logged, Segments
from clew.model.clues import CLUES
from clew.model.errors import NotFoundError
from clew.model.mapping import Mapping, with_kept_properties
from clew.model.vocabulary import Vocabulary

Kind = TypeVar("Kind")


class Journal(Log[JournalEntry]):
    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        super().__init__("journal", folder, catalogue, TypeAdapter(JournalEntry))
        self._latest = JournalState((), self.frames)

    def state(self) -> "JournalState":
        entries = self.entries()
        state = self._latest
        if len(state.entries) != len(entries):
            state = self._latest = JournalState(entries, self.frames)
        return state


@dataclass(frozen=True)
class JournalState:
    """The journal up to one offset. An entry that was undone counts as never made."""

    entries: Sequence[Logged[JournalEntry]]
    frames: Callable[[Segments], Iterable[pl.DataFrame]]

    @classmethod
    def empty(cls) -> "JournalState":
        return cls((), lambda segments: ())

    def at(self, offset: int) -> "JournalState":
        return JournalState(self.entries[:offset], self.frames)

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
            for logged in self.entries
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
                loaded |= logged.entry.mappings
            if isinstance(logged.entry, Load | Remap) and logged.offset not in self.undone:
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
    def trainings(self) -> dict[str, Training]:
        """The model in force for each type."""
        trainings = (logged.entry for logged in self.standing(Training))
        return {training.type: training for training in trainings if training.basis not in self.undone}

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

    def latest_clues(self, source: str) -> pl.DataFrame:
        """The last clue of each record that the source has had, be it a delete."""
        parts = self._parts.get(source, [])
        undone = [part.entry for part in parts if part.offset in self.undone]
        standing = [part.entry for part in self.sources.get(source, [])]
        frames = [frame for part in standing for frame in self.frames(part.clues)]
        confirmed = [frame for part in standing for frame in self.frames(part.confirmed)] if undone else []
        if confirmed:
            ids = pl.concat(confirmed)
            frames += [f.join(ids, on="clue", how="semi") for part in undone for f in self.frames(part.clues)]
        clues = pl.concat([CLUES.to_frame(), *frames], how="diagonal")
        if len(parts) == 1:  # a part holds each id once
            return clues
        return clues.sort("position", maintain_order=True).filter(pl.col("id").is_last_distinct())

    def records(self, source: str) -> pl.DataFrame:
        """The clue that stands for each of the source's live records."""
        return self.latest_clues(source).filter(~pl.col("deleted"))

    @cached_property
    def _parts(self) -> dict[str, list[Logged[Part]]]:
        parts = defaultdict(list)
        for logged in self.entries:
            if isinstance(logged.entry, Load):
                for part in logged.entry.parts:
                    parts[part.source].append(Logged(logged.offset, logged.recorded_at, part))
        return dict(parts)


@lru_cache(maxsize=8)
def _declared(extension: str) -> Vocabulary:
    return Vocabulary.core(Vocabulary.from_yaml(extension, "The vocabulary"))
