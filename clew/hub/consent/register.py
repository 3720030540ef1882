"""The journal's grants and withdrawals, by the records that they name."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence

from clew.hub.entries import Consent
from clew.hub.log import Logged
from clew.model.clues import Origin


class Register:
    """Serves the states of one journal, until a purge rewrites it."""

    def __init__(self) -> None:
        self._places: dict[Origin, list[int]] = defaultdict(list)
        self._filed = 0
        self._filing = threading.Lock()

    def naming(self, consents: Sequence[Logged[Consent]], origins: Iterable[Origin]) -> list[Logged[Consent]]:
        """Of one state's entries, those that name any of the records, oldest first."""
        with self._filing:
            for place in range(self._filed, len(consents)):
                for origin in consents[place].entry.records:
                    self._places[origin].append(place)
                self._filed = place + 1
            places = {place for origin in origins for place in self._places.get(origin, ())}
        return [consents[place] for place in sorted(places) if place < len(consents)]
