"""The copies of the journal's mappings that users edit, one YAML file a source."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote

from clew.hub.disk import reporting, write_durably
from clew.model.mapping import Mapping

_HEADER = "# Edit this file, then run `clew mapping apply`. The next `clew ingest` applies it too.\n"
# The digest tells a file that someone edited from one that has only fallen behind the journal.
_STAMP = "# Digest as saved: {}\n"
_STAMPED = re.compile(re.escape(_HEADER) + _STAMP.format(r"(\w+)") + "(.*)", re.DOTALL)


class MappingFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: dict[str, tuple[Mapping, str]] = {}

    def path(self, source: str) -> Path:
        name = re.sub(r"[%/\\]", lambda sign: f"%{ord(sign[0]):02X}", source)
        return self.folder / f"{name}.yaml"

    def edited(self, held: dict[str, Mapping]) -> dict[str, Mapping]:
        """What users have written over the journal's mappings, or for sources that it does not have now."""
        sources = (unquote(path.stem) for path in sorted(self.folder.glob("*.yaml")))
        written = {source: Mapping.read(self.path(source)) for source in sources if self._is_edited(source)}
        return {source: mapping for source, mapping in written.items() if mapping != held.get(source)}

    def save(self, mappings: dict[str, Mapping], applied: frozenset[str] = frozenset()) -> None:
        """Brings the files up to date. An edited one is left alone, unless its edits were just applied."""
        for source, mapping in mappings.items():
            text = self._as_text(source, mapping)
            if self._text(source) != text and (source in applied or not self._is_edited(source)):
                write_durably(self.path(source), text.encode())

    def remove(self, source: str) -> None:
        with reporting("remove", self.path(source)):
            self.path(source).unlink(missing_ok=True)

    def _as_text(self, source: str, mapping: Mapping) -> str:
        """Every load saves every source's mapping, and nearly always the one that it saved last time."""
        last, text = self._written.get(source, (None, ""))
        if last is not mapping:
            body = mapping.to_yaml()
            text = _HEADER + _STAMP.format(_digest(body)) + body
            self._written[source] = mapping, text
        return text

    def _is_edited(self, source: str) -> bool:
        text = self._text(source)
        if text is None:
            return False
        stamped = _STAMPED.fullmatch(text)
        return not stamped or stamped[1] != _digest(stamped[2])

    def _text(self, source: str) -> str | None:
        path = self.path(source)
        with reporting("read", path):
            return path.read_text("utf-8", errors="replace") if path.exists() else None


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:12]
