"""The shared store's layout: a manifest for each offset, which lists that offset's segments.

Nothing is ever overwritten, and the manifest with the highest version is the store. So a writer that has
stalled finds its manifest's name taken, or makes one that is not the highest.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import orjson

from clew.hub.encryption import seal, unseal
from clew.model.errors import DamageError, InputError, StorageError
from clew.stores.columnar.objects import Listed, Objects
from clew.stores.columnar.segments import Segment
from clew.stores.store import Owner

# Changes whenever the format does. A store of an older one counts as empty, and is built again.
FORMAT = 1
OWNER, MANIFESTS, SEGMENTS, GENERATIONS = "owner", "manifests", "segments", "generations"
_HIGHEST = 10**12 - 1
_NAME = re.compile(r"[a-z]+/([0-9]{12})-([0-9]{12})-([0-9]{12})(-[0-9a-f]+)?")


class Version(NamedTuple):
    format: int
    generation: int
    """Rises when the store is cleared or rebuilt."""
    offset: int

    def name(self, folder: str) -> str:
        """The numbers count down, so that a listing starts with the highest."""
        return f"{folder}/" + "-".join(f"{_HIGHEST - number:012}" for number in self)


@dataclass(frozen=True)
class Manifest:
    version: Version
    ids: int = 0
    segments: tuple[Segment, ...] = ()

    def name_of(self, segment: Segment) -> str:
        return f"{self.version._replace(offset=segment.written_at).name(SEGMENTS)}-{segment.name}"


class Manifests:
    def __init__(self, objects: Objects, owner: Owner, shown: str) -> None:
        self._objects, self._owner, self._shown = objects, owner, shown
        self._ours = False

    def head(self) -> Version:
        if not self._ours:
            self._check_owner()
        first = self._objects.listed(MANIFESTS, 1)
        if first and not _NAME.fullmatch(first[0].name):
            first = self._objects.listed(MANIFESTS)
        head = next((version for version, _ in _versions(first)), Version(FORMAT, 0, 0))
        if head.format > FORMAT:
            raise StorageError(f"A newer version of Clew has written to {self._shown}. Upgrade this one.")
        return head if head.format == FORMAT else Version(FORMAT, 0, 0)

    def read(self, version: Version) -> Manifest | None:
        if not version.offset:
            return Manifest(version)
        if (content := self._opened(version.name(MANIFESTS))) is None:
            return None
        ids, segments = orjson.loads(content)
        return Manifest(version, ids, tuple(Segment(**segment) for segment in segments))

    def commit(self, manifest: Manifest) -> None:
        """Changes nothing if another writer came first, whose manifest then shows the same rows."""
        self._create(manifest.version.name(MANIFESTS), orjson.dumps([manifest.ids, manifest.segments]))

    def parquet(self, manifest: Manifest, segment: Segment) -> bytes | None:
        return self._opened(manifest.name_of(segment))

    def keep(self, manifest: Manifest, segment: Segment, parquet: bytes) -> None:
        self._create(manifest.name_of(segment), parquet)

    def claim(self) -> None:
        """Stamps the place as this hub's, unless it is another's."""
        stamp = self._owner.id.encode()
        if self._objects.get(OWNER) is None:
            self._objects.create(OWNER, stamp)
        self._check_owner()
        if self._objects.create(OWNER, stamp):
            raise StorageError(f"{self._shown} ignores If-None-Match, without which writing is not safe.")

    def next_generation(self) -> int:
        """One that nobody else has been given, even someone who has yet to write a manifest."""
        self.claim()
        numbers = count(self.head().generation + 1)
        return next(number for number in numbers if self._objects.create(f"{GENERATIONS}/{number}", b""))

    def sweep(self, seconds: float) -> Version | None:
        """Deletes what was replaced that long ago. Returns the lowest version that is left whole.

        A higher manifest can list only segments that this one lists, or that have a higher version.
        """
        manifests, before = _versions(self._objects.listed(MANIFESTS)), time.time() - seconds
        floor = next((version for version, found in manifests if found.made_at <= before), None)
        if floor is None or floor.format != FORMAT or (manifest := self.read(floor)) is None:
            return None
        self.drop_before(manifest)
        return floor

    def drop_before(self, manifest: Manifest) -> None:
        floor, needed = manifest.version, set(map(manifest.name_of, manifest.segments))
        manifests = _versions(self._objects.listed(MANIFESTS))
        self._objects.delete([found.name for version, found in manifests if version < floor])
        segments = _versions(self._objects.listed(SEGMENTS))
        self._objects.delete(
            [found.name for at, found in segments if at <= floor and found.name not in needed]
        )

    def _check_owner(self) -> None:
        stamp = self._objects.get(OWNER)
        self._ours = stamp == self._owner.id.encode()
        if stamp is not None and not self._ours:
            raise InputError(
                f"{self._shown} holds another hub's columnar store. Give this hub a path of its own."
            )

    def _create(self, name: str, content: bytes) -> None:
        self._objects.create(name, seal(self._key, content, name))

    def _opened(self, name: str) -> bytes | None:
        sealed = self._objects.get(name)
        try:
            return None if sealed is None else unseal(self._key, sealed, name)
        except DamageError as error:
            self._check_owner()
            raise DamageError(f"In {self._shown}, {error}") from None

    @cached_property
    def _key(self) -> bytes:
        return self._owner.key_for("columnar")


def _versions(listed: list[Listed]) -> Iterator[tuple[Version, Listed]]:
    """Leaves out whatever else lies there."""
    for found in listed:
        if spelt := _NAME.fullmatch(found.name):
            yield Version(*(_HIGHEST - int(number) for number in spelt.groups()[:3])), found
