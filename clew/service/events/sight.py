"""What a follower could see when it last read, to tell when the rules have changed under it."""

from clew.model.documents import Document
from clew.service.planning.reading import Reading


class Sight(Document):
    personal: bool
    sources: dict[str, bool]
    purged: int = 0
    opposable: bool = False
    """It sees personal values, but for those whose people have objected."""
    obliged: bool = False
    """It sees those too."""

    @classmethod
    def of(cls, reading: Reading) -> "Sight":
        sources = {source: source not in reading.view.hidden_sources for source in reading.sources}
        opposable = bool(reading.view.consent and reading.view.consent.default)
        personal = opposable or reading.view.properties is None
        return cls(
            personal=personal,
            sources=sources,
            purged=reading.erased,
            opposable=opposable,
            obliged=reading.view.obliged,
        )

    def contradicts(self, other: "Sight", *, by_edges: bool) -> bool:
        """A source that only one of them knows changes nothing about what was sent.

        For a filter `by_edges` a purge or a withdrawal does, as it leaves no trace of whom edges led to.
        """
        both = self.sources.keys() & other.sources.keys()
        changed = self.personal != other.personal or (by_edges and self.purged != other.purged)
        changed |= self.obliged != other.obliged and (self.opposable or other.opposable)
        return changed or any(self.sources[s] != other.sources[s] for s in both)
