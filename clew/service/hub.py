"""The hub: every operation, written once, for the command line, GraphQL and Python to share."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TypeVar

import polars as pl

from clew.hub.changelog import ChangeLog
from clew.hub.disk import LockedError
from clew.hub.entries import Extend, JournalEntry, Remap
from clew.hub.folder import create_hub, is_hub
from clew.hub.journal import JournalState
from clew.ingest.arrivals import Arrival, read_arrivals
from clew.model.errors import ClewError, InputError
from clew.model.mapping import Mapping
from clew.model.progress import Progress, unwatched
from clew.model.vocabulary import Vocabulary
from clew.service import evaluation, exports, following, stewardship
from clew.service.evaluation import Preview, Score
from clew.service.export_files import check_export_path, write_frames
from clew.service.mapping_files import MappingFiles
from clew.service.planner import Planner
from clew.service.status import Status, read_status
from clew.service.storage import Storage
from clew.service.typed_columns import typed
from clew.stores import MovedError

# What only writers and the matcher need is imported where it is used, so that a read starts quickly.
if TYPE_CHECKING:
    from clew.ingest.loading import LoadOptions, LoadReport
    from clew.service.explanations import Explanation
    from clew.service.inquiries import Inquiries

Answer = TypeVar("Answer")
AnyPath = str | os.PathLike[str]
Wait = Literal["stores", "entities"]


class Hub:
    """A hub in a folder, which the first write creates. Threads and processes can share one."""

    def __init__(
        self, folder: AnyPath | None = None, *, who: str = "owner", progress: Progress = unwatched
    ) -> None:
        self.folder = Path(folder or os.environ.get("CLEW_HUB") or "clew-hub").expanduser().absolute()
        self.mapping_files = MappingFiles(self.folder / "mappings")
        self._who = who
        self._progress = progress
        self._opened: Storage | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._opening:
            if self._opened:
                self._opened.close()
            self._opened = None

    # Loading

    def ingest(
        self,
        *inputs: object,
        source: str | None = None,
        type: str | None = None,
        id: str | None = None,
        mapping: Mapping | AnyPath | None = None,
        header: bool | None = None,
        unique: bool = False,
        snapshot: bool = False,
        wait: Wait = "stores",
        dry_run: bool = False,
    ) -> "LoadReport":
        """Loads paths and Polars, pandas or Arrow frames, all of them or none."""
        from clew.ingest.loading import LoadOptions

        if not inputs:
            raise InputError("Give at least one file or data frame to load.")
        if wait not in ("stores", "entities"):
            raise InputError(f"`wait` must be 'stores' or 'entities', and is {wait!r}.")
        options = LoadOptions(source, type, id, _mapping(mapping) if mapping else None, unique, snapshot)
        report = self._load(read_arrivals(inputs, self._progress, header), options, dry_run=dry_run)
        if not dry_run:
            self.settle(wait)
        return report

    def settle(self, wait: Wait = "stores") -> None:
        """Brings the entities, and then the stores, up to the journal."""
        self._resolve(wait=True)
        if wait == "stores":
            following.catch_up(self._storage, self._storage.stores, self._progress)

    def files(self) -> set[str | None]:
        """The path of every file that a standing load read, and None if one read a frame."""
        return {file for _, file, _ in self._state_or_empty.last_parts}

    def mapping(self, source: str) -> Mapping:
        return self._state.mapping(source)

    def remap(self, mappings: dict[str, Mapping | AnyPath] | None = None, *, why: str = "") -> list[str]:
        """Applies mappings, by source, or else the hub's edited mapping files, to all past and future clues.

        Returns the sources whose mappings changed.
        """
        with self._storage.journal.draft() as draft:
            given = self._edited if mappings is None else {s: _mapping(m) for s, m in mappings.items()}
            changed = stewardship.checked_mappings(self._state, given)
            if changed:
                draft.commit(Remap(who=self._who, why=why, mappings=changed))
            self.mapping_files.save(self._state.mappings, applied=frozenset(given))
        self.settle()
        return list(changed)

    def vocabulary(self) -> Vocabulary:
        """The core vocabulary, with the hub's extension and the properties that its mappings keep."""
        return self._state_or_empty.vocabulary

    def extension(self) -> str:
        """The YAML that was last given to `extend`."""
        return self._state_or_empty.extension

    def extend(self, yaml: str, *, why: str = "") -> int | None:
        """Replaces the hub's extension of the core vocabulary. Returns None if it was that already."""
        self._check_vocabulary(Vocabulary.core(Vocabulary.from_yaml(yaml, "The vocabulary")))
        create_hub(self.folder)
        if yaml == self.extension():
            return None
        return self._rewrite(lambda state: Extend(who=self._who, why=why, yaml=yaml))

    # Decisions. Each takes an entity as its id or as SOURCE:ID, and returns an offset for `undo`.

    def edit(self, entity: str, values: dict[str, str], *, why: str = "") -> int:
        """Sets properties, over whatever the sources say. An empty text clears one."""
        return self._decide(stewardship.edit(self._state, self._changes(), entity, values, self._who, why))

    def merge(self, *entities: str, why: str = "") -> int:
        return self._decide(stewardship.merge(self._changes(), entities, self._who, why))

    def split(self, *records: str, why: str = "") -> int:
        """Moves the records, together, out of their entity."""
        return self._decide(stewardship.split(self._changes(), records, self._who, why))

    def answer(self, one: str, other: str, *, same: bool, why: str = "") -> int:
        """Says of two records, as `review` lists them, that they are one entity or that they are not."""
        return self._decide(stewardship.answer(self._changes(), (one, other), same, self._who, why))

    def retrain(self, *, threshold: float | None = None, pin: bool | None = None) -> int:
        """Applies edited mapping files, and learns every model again. Both settings hold until changed."""
        edited = self._edited
        return self._rewrite(
            lambda s: stewardship.retrain(s, edited, threshold, pin, self._who), frozenset(edited)
        )

    def undo(self, offset: int | None = None, *, why: str = "") -> int:
        """Reverts a load, a decision, or a change of mapping or vocabulary: by default, the latest."""
        return self._rewrite(lambda state: stewardship.undo(state, offset, self._who, why))

    def log(self) -> pl.DataFrame:
        """Every load and decision, with its offset."""
        return stewardship.acts(self._state)

    # Matching

    def explain(self, one: str, other: str | None = None) -> "list[Explanation]":
        """Why two records are together or apart, or, given one entity, how each of its records is linked."""
        self._resolve(wait=True)
        return self._inquiries.explain(one, other)

    def review(self) -> pl.DataFrame:
        """Overruled decisions, contradicted edits, near misses and weak merges, most useful first."""
        self._resolve(wait=True)
        return self._inquiries.review()

    def preview(self, *, threshold: float | None = None) -> Preview:
        """The merges and splits that `retrain` would cause."""
        self._resolve(wait=True)
        return self._inquiries.preview(
            stewardship.retrain(self._state, self._edited, threshold, None, self._who)
        )

    def evaluate(self, truth: object) -> Score:
        """Scores the hub against a file or a frame with the columns source, id and cluster."""
        return evaluation.score(self.links(), read_arrivals([truth], unwatched)[0][0])

    # Reading

    def links(self) -> pl.DataFrame:
        """`source`, `id` and `entity` for every live record."""
        return self._changes().head().links.select("source", "id", "entity")

    def entities(self, type: str | None = None) -> pl.DataFrame:
        """A row per live entity: `id`, `type`, `name` and its chosen values."""
        type_name = self.vocabulary().type_named(type) if type else None
        self._resolve(wait=True)
        columnar = self._storage.stores.columnar
        following.catch_up(self._storage, [columnar], self._progress)
        return typed(columnar.entities(type_name), self.vocabulary())

    def records(self, source: str | None = None) -> pl.DataFrame:
        """`source`, `id` and the struct `values`, which holds the raw text, for every live record."""
        return exports.records(self._state, source)

    def quarantine(self, source: str | None = None, *, past: bool = False) -> pl.DataFrame:
        """The bad rows of each file's latest load, or with `past` of every load."""
        return exports.quarantine(self._state, source, past=past)

    def export_links(self, path: AnyPath) -> int:
        """Like every export, writes the format that the extension names, and returns the rows written."""
        return _export(self.links, path)

    def export_entities(self, path: AnyPath, type: str | None = None) -> int:
        return _export(lambda: self.entities(type), path)

    def export_records(self, path: AnyPath, source: str | None = None) -> int:
        return exports.write_records(self._state, source, Path(path))

    def export_quarantine(self, path: AnyPath, source: str | None = None, *, past: bool = False) -> int:
        return _export(lambda: self.quarantine(source, past=past), path)

    def read(self, question: Callable[[Planner], Answer]) -> Answer:
        """Answers from all the stores at one offset: the latest, unless someone is still resolving."""
        storage = self._storage
        with suppress(LockedError):
            self._resolve(wait=False)
        while True:
            offset = len(storage.changes.entries())
            vocabulary = self._state.vocabulary
            failure = None
            try:
                following.catch_up(storage, storage.stores, self._progress)
            except ClewError as error:  # which only matters if the question needs the store that failed
                failure = error
            try:
                with storage.stores.snapshot(offset) as stores:
                    return question(Planner(stores, vocabulary, self._likely_records))
            except MovedError:
                if failure:
                    raise failure from None

    # Operations

    def status(self) -> Status:
        return read_status(self._storage)

    def verify(self) -> list[str]:
        """Checks both logs, and each store against them. Returns what is wrong, if anything."""
        return following.find_faults(self._storage, self._progress)

    def rebuild(self, *names: str) -> None:
        """Drops the named stores, or all of them, and builds them again from the change log."""
        stores = {store.name: store for store in self._storage.stores}
        if unknown := set(names) - stores.keys():
            raise InputError(f"There is no store {min(unknown)!r}. The stores are {', '.join(stores)}.")
        self._resolve(wait=True)
        chosen = [store for name, store in stores.items() if name in names or not names]
        following.catch_up(self._storage, chosen, self._progress, anew=True)

    def _check_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Lets an interface refuse a vocabulary that it could not serve."""

    @property
    def _storage(self) -> Storage:
        with self._opening:
            self._opened = self._opened or Storage.open(self.folder, self._progress)
            return self._opened

    @property
    def _state(self) -> JournalState:
        return self._storage.journal.state()

    @property
    def _state_or_empty(self) -> JournalState:
        return self._state if is_hub(self.folder) else JournalState.empty()

    @property
    def _edited(self) -> dict[str, Mapping]:
        held = self._state.mappings
        return {source: m for source, m in self.mapping_files.edited(held).items() if source in held}

    def _likely_records(self, type_name: str, values: dict[str, str]) -> list[tuple[str, str, float]]:
        return self._inquiries.likely_records(type_name, values)

    @property
    def _inquiries(self) -> "Inquiries":
        from clew.service.inquiries import Inquiries

        return Inquiries(self._storage)

    def _load(self, tables: list[list[Arrival]], options: "LoadOptions", *, dry_run: bool) -> "LoadReport":
        from clew.ingest.loading import LoadPlan

        def planned(state: JournalState) -> tuple[JournalState, LoadPlan]:
            return state, LoadPlan(
                tables, options, state, self.mapping_files.edited(state.mappings), self._progress
            )

        # Planning before the hub is created or locked means that a refused load leaves no trace.
        basis, plan = planned(self._state_or_empty)
        if dry_run:
            return plan.report(None)
        create_hub(self.folder)
        with self._storage.journal.draft() as draft:
            if self._state.last_act != basis.last_act:
                basis, plan = planned(self._state)
            report = plan.report(plan.commit(draft, self._who, self._progress))
            self.mapping_files.save(self._state.mappings, applied=frozenset(report.mappings))
        return report

    def _resolve(self, *, wait: bool) -> None:
        storage = self._storage
        if storage.changes.totals().resolved != self._state.last_act:
            storage.resolver.resolve(wait=wait)

    def _changes(self) -> ChangeLog:
        self._resolve(wait=True)
        return self._storage.changes

    def _decide(self, decision: JournalEntry) -> int:
        offset = self._storage.journal.append(decision)
        self.settle()
        return offset

    def _rewrite(
        self, act: Callable[[JournalState], JournalEntry], applied: frozenset[str] = frozenset()
    ) -> int:
        """Appends an act that changes what earlier entries mean, so no load may be under way."""
        with self._storage.journal.draft() as draft:
            entry = act(self._state)
            stewardship.check_outcome(self._state, entry)
            offset = draft.commit(entry)
            self.mapping_files.save(self._state.mappings, applied)
        self.settle()
        return offset


def _mapping(given: Mapping | AnyPath) -> Mapping:
    return given if isinstance(given, Mapping) else Mapping.read(Path(given))


def _export(frame: Callable[[], pl.DataFrame], path: AnyPath) -> int:
    check_export_path(Path(path))
    return write_frames([frame()], Path(path))
