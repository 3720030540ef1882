"""What a follower could see when it last read, to tell when the rules have changed under it."""

from clew.model.documents import Document
from clew.service.planning.reading import Reading


class Sight(Document):
    personal: bool
    sources: dict[str, bool]

    @classmethod
    def of(cls, reading: Reading) -> "Sight":
        sources = {source: source not in reading.view.hidden_sources for source in reading.sources}
        return cls(personal=reading.view.properties is None, sources=sources)

    def contradicts(self, other: "Sight") -> bool:
        """A source that only one of them knows changes nothing about what was sent."""
        both = self.sources.keys() & other.sources.keys()
        return self.personal != other.personal or any(self.sources[s] != other.sources[s] for s in both)
