"""Whom a report or a request is about: the records that a purge of that name would take."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from clew.governance.access import Principal, Role
from clew.governance.gate import view_of
from clew.hub.entries import Hold
from clew.hub.state import JournalState
from clew.model.clues import ORIGIN, Origin, origin_frame, origins_in
from clew.model.errors import NotFoundError
from clew.model.mapping import Mapping
from clew.model.visibility import View
from clew.service.lookup import find_entity
from clew.service.purging.redaction import Redaction
from clew.service.purging.scope import NAMES, Scope, Scopes
from clew.service.storage import Storage


@dataclass(frozen=True)
class Subject:
    storage: Storage
    state: JournalState
    scopes: Scopes
    name: str
    scope: Scope
    """It has no restricted record, and does not depend on one."""
    restricted: Scope
    """The restricted records that the caller may see."""
    unspoken: set[str] = field(default_factory=set)
    """The restricted sources for whose sake a decision or a text has been left out so far."""

    @classmethod
    def named(cls, storage: Storage, state: JournalState, caller: Principal, name: str) -> "Subject":
        scopes = Scopes(state, storage.changes, view_of(caller, state))
        clues = scopes.of_entities([name := name.encode(errors="replace").decode()]).clues
        scope = Scope("entity", {s: own for s, own in clues.items() if s not in state.restricted})
        if (strays := _strays(storage, scopes, scope)).height:
            every = Scope("entity", clues).records()[NAMES].vstack(strays)
            clues = scopes.covering("entity", every).clues
        shown, withheld = (
            Scope("entity", {s: own for s, own in clues.items() if (s in state.restricted) == restricted})
            for restricted in (False, True)
        )
        return cls(storage, state, scopes, name, shown, withheld)

    @cached_property
    def records(self) -> pl.DataFrame:
        return self.scope.records()

    @cached_property
    def origins(self) -> frozenset[Origin]:
        return frozenset(origins_in(self.records))

    @property
    def entity(self) -> str | None:
        """None if no entity ever held these records."""
        return next(iter(self.records["entity"].drop_nulls()), None)

    @property
    def sources(self) -> tuple[str, ...]:
        """Those that decide who may know that this subject was asked about."""
        return tuple(self.scope.clues or self.restricted.clues)

    def live(self, origins: Collection[Origin]) -> set[Origin]:
        """Those of these records that are in an entity now, and not restricted."""
        links = origins_in(self.storage.changes.head_near(origin_frame(origins)).links)
        return {
            origin for origin in links if origin in origins and origin.source not in self.state.restricted
        }

    def anchors(self) -> dict[Origin, int]:
        """The records for a request to name, each with a clue. The one that was named, if any, leads."""
        records = self.records if self.records.height else self.restricted.records()
        leading = self.name
        with suppress(NotFoundError):
            leading = str(find_entity(self.storage.changes, self.name, View()).records[0])
        pairs = zip(origins_in(records), records["clues"].list.last(), strict=True)
        return dict(sorted(pairs, key=lambda pair: (str(pair[0]) != leading, -pair[0].life, pair[0])))

    @cached_property
    def public(self) -> View:
        """What is nobody's personal data."""
        return view_of(Principal("", Role.READER), self.state)

    def mapping(self, source: str) -> Mapping:
        """For a source whose loads were all undone, the one that it had."""
        state, load = self.state, self.state.outline.loads[source].parts[-1].offset
        return state.mappings.get(source) or state.at(load).mappings.get(source) or Mapping(type="Thing")

    def is_restricted_key(self, name: str) -> bool:
        """Whether edges to it lead only to restricted records."""
        owners = [s for s, mapping in self.state.mappings.items() if name in mapping.identifiers] or [name]
        return all(self.state.roles_for(source) is not None for source in owners)

    def discreet(self, text: str) -> str:
        """Something that staff wrote, or nothing if it names a restricted source."""
        folded = text.casefold()
        named = {
            s for s in self.state.restrictions if re.search(rf"(?<![^\W_]){re.escape(s)}(?![^\W_])", folded)
        }
        self.unspoken.update(named)
        return "" if named else text


def _strays(storage: Storage, scopes: Scopes, scope: Scope) -> pl.DataFrame:
    """Their records that no entity ever held. A hold keeps these from a purge, but not from a report."""
    if not (unlinked := dict(scopes.unlinked())):
        return ORIGIN.to_frame()
    state = scopes.state
    for name in state.holds:
        state = state.supposing(Hold(who="", name=name))
    return Redaction(storage.journal, state, scope, "", ()).strays(unlinked)
