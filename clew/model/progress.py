"""How long work reports on itself, whoever is watching."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the name of a stage, and the share of it that is done, from 0 to 1."""


def unwatched(stage: str, done: float) -> None:
    """The progress of work that nobody watches."""
