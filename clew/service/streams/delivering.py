"""What all kinds of delivery share: one step at a time, and a wait that grows after each failure."""

import random
from datetime import UTC, datetime, timedelta
from typing import Protocol

from clew.model.errors import ClewError
from clew.service.streams.saved import Stream

FIRST_WAIT_SECONDS = 1.0


class DeliveryError(ClewError):
    """The target could not be reached, or refused. The message quotes nothing that was sent or answered."""

    def __init__(self, message: str, *, wait: float = 0, gone: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        """The seconds for which the target asked to be left alone."""
        self.gone = gone
        """It asked for no more deliveries."""


class Courier(Protocol):
    """Delivers one stream, in a thread of its own."""

    def step(self, stream: Stream) -> float | None:
        """Does the next piece of work, and returns the seconds to rest. None if there was nothing to do."""

    def close(self) -> None: ...


def failed(stream: Stream, error: str, most_seconds: float, least_seconds: float = 0) -> dict[str, object]:
    """What to note. The wait doubles, and is spread so that streams do not all come back at once."""
    seconds = FIRST_WAIT_SECONDS * 2 ** min(stream.failures, 30) * random.uniform(1, 1.25)
    retry_at = datetime.now(UTC) + timedelta(seconds=min(max(seconds, least_seconds), most_seconds))
    return {"failures": stream.failures + 1, "error": error, "retry_at": retry_at}
