"""Saves the resolver's memory, encrypted, so that the next process need not clean every record again.

It is only a cache. One that is damaged, or that other versions of the libraries wrote, is made again.
"""

import io
import secrets
import shutil
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from clew.hub.catalogue import Catalogue
from clew.hub.disk import write_durably
from clew.hub.encryption import seal, unseal
from clew.hub.erasure.traces import MATCHING_KEY
from clew.hub.journal import Journal
from clew.hub.log import pieces
from clew.hub.memory import Memory
from clew.hub.postings import Postings
from clew.hub.roster import Roster
from clew.hub.state import JournalState
from clew.model.documents import Document
from clew.model.errors import DamageError, StorageError
from clew.model.threads import each

_CONTENTS = "contents"


class _Contents(Document):
    versions: tuple[str, ...]
    """Hashes hold only for the libraries that made them."""
    offset: int
    models: tuple[int, ...]
    recorded_at: datetime
    """Of the journal's entry at that offset, in case the journal was restored and has since grown again."""
    frames: dict[str, list[str]]
    fields: list[tuple[str, str]]
    live: list[str]
    postings: dict[str, dict[str, list[str]]]


class MemoryFiles:
    """They need no lock: the contents come last and name random files, so a reader finds all or none."""

    def __init__(self, hub_folder: Path, catalogue: Catalogue, journal: Journal) -> None:
        self._folder, self._catalogue, self._journal = hub_folder / "stores" / "matching", catalogue, journal

    def save(self, memory: Memory) -> None:
        self.clear()
        # In this order, since a purge destroys the key: what it has erased is never written under the next.
        key = self._catalogue.lasting_key(MATCHING_KEY)
        if memory.state.redacted != self._journal.state().redacted:
            return

        def write(name: str, content: bytes | memoryview) -> None:
            write_durably(self._folder / name, seal(key, content, name))

        def written(frame: pl.DataFrame) -> list[str]:
            names = []
            for piece in pieces(frame):
                names.append(secrets.token_hex(12))
                buffer = io.BytesIO()
                piece.write_ipc(buffer, compression="uncompressed" if piece.width == 1 else "lz4")
                write(names[-1], buffer.getbuffer())
            return names

        def filed(postings: Postings) -> list[str]:
            return written(pl.DataFrame({"entry": postings.entries()}))

        try:
            contents = _Contents(
                versions=_versions(),
                offset=len(memory.state.entries),
                recorded_at=memory.state.entries[-1].recorded_at,
                models=tuple(logged.offset for logged in memory.state.trainings.values()),
                frames={name: written(frame) for name, frame in memory.roster.frames().items()},
                fields=memory.roster.fields,
                live=filed(memory.roster.live),
                postings={
                    t: {n: filed(p) for n, p in index.postings.items()} for t, index in memory.indexes.items()
                },
            )
            write(_CONTENTS, contents.model_dump_json().encode())
        except StorageError:  # the room is better left to the logs
            self.clear()

    def load(self, journal: JournalState) -> Memory | None:
        """The saved memory, at whichever earlier state of the journal it reflects."""
        key = self._catalogue.lasting_key(MATCHING_KEY)

        def opened(name: str) -> bytes:
            return unseal(key, (self._folder / name).read_bytes(), name)

        def read(names: list[str]) -> pl.DataFrame:
            return pl.concat(each(lambda name: pl.read_ipc(opened(name)), names))

        def filed(names: list[str]) -> Postings:
            return Postings(read(names)["entry"].to_numpy())

        try:
            contents = _Contents.model_validate_json(opened(_CONTENTS))
            if contents.versions != _versions() or max(contents.offset, *contents.models, 0) > len(
                journal.entries
            ):
                return None
            state = journal.at(contents.offset, contents.models)
            if state.entries[-1].recorded_at != contents.recorded_at:
                return None
            frames = {name: read(names) for name, names in contents.frames.items()}
            roster = Roster(frames, contents.fields, filed(contents.live))
            postings = {t: {n: filed(p) for n, p in named.items()} for t, named in contents.postings.items()}
        except (DamageError, OSError, ValidationError):
            return None
        return Memory(state, roster, postings)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _versions() -> tuple[str, ...]:
    return version("clew"), pl.__version__
