"""Sets and lists policies, and lists what they find."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from clew.governance import rules
from clew.governance.access import Right
from clew.governance.gate import hides_source, require_officer, view_of
from clew.hub.entries import Load, Policy
from clew.hub.policies import Rulebook, covers
from clew.hub.state import JournalState
from clew.model.errors import NotFoundError
from clew.model.policies import DEFAULTS, Action, Detector
from clew.service.policies.findings import FINDINGS, findings

if TYPE_CHECKING:
    from clew.service.hub import Hub


@dataclass(frozen=True)
class Standing:
    """A policy in force. With no source or no column, it holds for all."""

    detector: Detector
    action: Action
    source: str | None = None
    column: str | None = None
    set_by: str | None = None
    """None for a default."""
    why: str = ""


class Policies:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub

    def set(
        self,
        detector: str,
        action: str,
        *,
        source: str | None = None,
        column: str | None = None,
        why: str = "",
    ) -> int:
        """It holds for past and future clues. Neither the source nor the column need be loaded yet."""
        policy = self._checked(detector, action, source, column, why)
        self._hub.create()
        return self._journal(policy)

    def remove(
        self, detector: str, *, source: str | None = None, column: str | None = None, why: str = ""
    ) -> int:
        """A wider policy, or the default, then holds again."""
        policy = self._checked(detector, None, source, column, why)
        if policy.scope not in {own.scope for own in self._state().policies}:
            raise NotFoundError(
                f"No {policy.detector} policy was set for just that source and column. "
                "`clew policy list` shows them. To switch a default off, set the action allow."
            )
        return self._journal(policy)

    def standing(self) -> list[Standing]:
        """By detector, the one for the whole hub and then the narrower ones."""
        self._hub.principal.require(Right.GOVERN)
        state = self._state()
        found = {(detector, "", ""): Standing(detector, action) for detector, action in DEFAULTS.items()}
        for own in state.policies:
            if own.action and not self._hides(own.source, state):
                found[own.scope] = Standing(
                    own.detector, own.action, own.source, own.column, own.who, own.why
                )
        return [found[scope] for scope in sorted(found)]

    def reaches(self, offset: int) -> bool:
        """Whether the policy at that offset names a source and a column that have been loaded."""
        self._hub.principal.require(Right.OWN)
        state = self._state()
        policy = next(logged.entry for logged in state.standing(Policy) if logged.offset == offset)
        return any(
            policy.scope[2] in ("", *map(str.casefold, (*state.columns(source), *mapping.computed)))
            for source, mapping in state.mappings.items()
            if covers(policy, source)
        )

    def findings(
        self, source: str | None = None, *, load: int | None = None, everything: bool = False
    ) -> pl.DataFrame:
        """A row for each column and detector with a finding in a live record, or in the clues of one load.

        With `everything`, the detectors that have no policy look too, as if they alerted.
        """
        hub = self._hub
        hub.principal.require(Right.GOVERN)
        state = self._state()
        view = view_of(hub.principal, state)
        if source is not None:
            state.mapping(source, view.hidden_sources)
        idle = [detector for detector in Detector if everything and DEFAULTS[detector] is Action.ALLOW]
        alerts = (Policy(who="", detector=detector, action=Action.ALERT) for detector in idle)
        sources = [name for name in state.sources if source in (None, name)]
        if load is None:
            clues: Iterator[tuple[str, pl.DataFrame]] = ((name, state.records(name)) for name in sources)
        else:
            clues = _loaded(state, self._load(state, load), sources)
            if not idle and hub.storage.resolver.uneventful == load:
                return FINDINGS.to_frame()
        return findings(clues, Rulebook(state, (*alerts, *state.policies)), view)

    def _load(self, state: JournalState, offset: int) -> Load:
        stands = 0 < offset <= len(state.entries) and offset not in state.undone
        load = state.entries[offset - 1].entry if stands else None
        if not isinstance(load, Load) or any(self._hides(part.source, state) for part in load.parts):
            raise NotFoundError(f"The journal has no standing load {offset}. `clew log` lists them.")
        return load

    def _checked(
        self, detector: str, action: str | None, source: str | None, column: str | None, why: str
    ) -> Policy:
        principal = self._hub.principal
        require_officer(principal, self._state())
        policy = rules.policy(detector, action, source, column, principal.name, why)
        if self._hides(policy.source, self._state()):
            raise NotFoundError(f"There is no source {source!r}. `clew status` lists them.")
        return policy

    def _journal(self, policy: Policy) -> int:
        offset = self._hub.storage.journal.append(policy)
        self._hub.settle("stores" if self._hub.principal.may(Right.OWN) else "entities")
        return offset

    def _hides(self, source: str | None, state: JournalState) -> bool:
        return source is not None and hides_source(self._hub.principal, source, state)

    def _state(self) -> JournalState:
        return self._hub.storage.journal.state() if self._hub.exists() else JournalState.empty()


def _loaded(state: JournalState, load: Load, sources: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    for source in sources:
        if frames := [f for part in load.parts if part.source == source for f in state.frames(part.clues)]:
            yield source, pl.concat(frames, how="diagonal").filter(~pl.col("deleted"))
