"""What a follower could see when it last read, to tell when the rules have changed under it."""

from clew.model.documents import Document
from clew.service.planning.reading import Reading


class Sight(Document):
    personal: bool
    sources: dict[str, bool]
    purged: int = 0

    @classmethod
    def of(cls, reading: Reading) -> "Sight":
        sources = {source: source not in reading.view.hidden_sources for source in reading.sources}
        return cls(personal=reading.view.properties is None, sources=sources, purged=reading.purged)

    def contradicts(self, other: "Sight", *, by_edges: bool) -> bool:
        """A source that only one of them knows changes nothing about what was sent.

        For a filter `by_edges` a purge does, as it leaves no trace of whom the edges that it erased led to.
        """
        both = self.sources.keys() & other.sources.keys()
        changed = self.personal != other.personal or (by_edges and self.purged != other.purged)
        return changed or any(self.sources[s] != other.sources[s] for s in both)
