"""Finds card numbers, IBANs, national ids, emails, phones and secrets. Each cell is judged alone."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from clew.clean.detection import cards, personal, secrets
from clew.clean.detection.finders import Finder, Hint, Span, words_of
from clew.model.policies import MASKED, Detector
from clew.model.vocabulary import ValueType

FINDERS: dict[Detector, Finder] = {
    Detector.SECRET: secrets.FINDER,
    Detector.IBAN: personal.IBANS,
    Detector.CARD: cards.FINDER,
    Detector.EMAIL: personal.EMAILS,
    Detector.NATIONAL_ID: personal.NATIONAL_IDS,
    Detector.PHONE: personal.PHONES,
}
_RANKS = {detector: rank for rank, detector in enumerate(Detector)}


class Probe(NamedTuple):
    """A detector, with what is known of the column that it looks at."""

    detector: Detector
    hint: Hint
    region: str | None = None

    def spans(self, text: str) -> Iterator[Span]:
        return FINDERS[self.detector].spans(text, self.hint, self.region)


@lru_cache(maxsize=65_536)
def hint_for(detector: Detector, names: tuple[str, ...], types: frozenset[ValueType]) -> Hint:
    """For a column, from its name, and the names and value types of the properties that it is mapped to."""
    return FINDERS[detector].hint([words_of(name) for name in names], types)


def masked(text: str, probes: Iterable[Probe], mark: str = MASKED) -> str:
    """The text, with a mask for each thing that the probes find."""
    found = [(*span, probe.detector) for probe in probes for span in probe.spans(text)]
    parts, done = [], 0
    for start, end, detector in sorted(found, key=lambda own: (own[0], -own[1], _RANKS[own[2]])):
        if start >= done:
            parts += [text[done:start], f"{mark}{detector}]"]
        done = max(done, end)
    return "".join(parts) + text[done:]


def itemwise(text: str, change: Callable[[str], str]) -> str:
    """Changes each text in a list's cell, which so remains a list."""
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        if isinstance(items, list) and all(item is None or isinstance(item, str) for item in items):
            changed = [item and change(item) for item in items]
            if changed == items:
                return text
            return json.dumps(changed, ensure_ascii=False).encode(errors="replace").decode()
    return change(text)
