"""What one reader may see. The gate works it out, and every read takes it along to the stores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from clew.model.clues import Origin
from clew.model.consent import ALL, Mask, default_of


@dataclass(frozen=True)
class Consenting:
    """How much more a view shows of each entity, by what its people have granted or have not opposed."""

    column: str
    """Under which versions carry their masks."""
    offset: int
    """The journal's end."""
    view: Callable[[Mask], "View"] = field(compare=False)
    """What shows of an entity, or of a record, that has this mask."""
    withdrawn: Callable[[Sequence[Origin]], list[Mask]] = field(compare=False)
    """For each record, all that was ever withdrawn, by an entry or in a column of its own."""

    @property
    def default(self) -> Mask:
        return default_of(self.column)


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
    consent: Consenting | None = None
    """With one, the fields above say what shows of everyone, so a read that overlooks it fails closed."""
    obliged: bool = False
    """A legal obligation sets its purpose's withdrawals aside."""
    learnt_from_hidden: frozenset[str] = frozenset()
    """The types for which a source maps a hidden property, so that their models have learnt from it."""

    @property
    def widest(self) -> "View":
        """What shows of someone who is covered in full."""
        return self.consent.view(ALL) if self.consent else self

    @property
    def whole(self) -> bool:
        return not self.hidden_sources and self.properties is None

    def shows(self, type_name: str, property_name: str) -> bool:
        return self.properties is None or (type_name, property_name) in self.properties

    def shows_ties(self, type_name: str) -> bool:
        """Identifiers and edges are as personal as a name. An edge shows only if it does at both ends."""
        return self.shows(type_name, "name")


EVERYTHING = View()
