"""What one reader may see. The gate works it out, and every read takes it along to the stores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class View:
    """Readers with equal views get equal answers, and no answer depends on what a view hides."""

    hidden_sources: frozenset[str] = frozenset()
    """Restricted sources. Their records, values, identifiers and edges are as if they were not there, and so
    is an entity that has no other record."""
    properties: frozenset[tuple[str, str]] | None = None
    """By type and name, those that show, or None for all. The others read as having no value. `name` covers
    the name that is displayed."""
    veiled_sources: frozenset[str] = frozenset()
    """Sources whose record ids, and identifiers whose values, are hidden values too, such as emails."""
    edges: frozenset[tuple[str, str]] | None = None
    """By source and the name of the keys they lead to, the edges that hold no hidden value. None is all."""

    @property
    def whole(self) -> bool:
        return not self.hidden_sources and self.properties is None

    def shows(self, type_name: str, property_name: str) -> bool:
        return self.properties is None or (type_name, property_name) in self.properties

    def shows_ties(self, type_name: str) -> bool:
        """Identifiers and edges are as personal as a name. An edge shows only if it does at both ends."""
        return self.shows(type_name, "name")


EVERYTHING = View()
