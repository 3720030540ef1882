"""Turns the purposes, restrictions and policies that someone asks for into checked journal entries."""

import re
from collections.abc import Iterable

from clew.governance.access import role_named
from clew.hub.entries import Basis, Policy, Purpose, Restrict
from clew.model.consent import checked_name
from clew.model.errors import InputError
from clew.model.policies import Action, Detector

_LONGEST_NAME = 1000


def purpose_named(spelling: str) -> str:
    return checked_name(spelling, "purpose")


def hold_named(spelling: str) -> str:
    return checked_name(spelling, "hold")


def source_named(spelling: str) -> str:
    if not spelling.strip() or ":" in spelling:
        raise InputError(f"{spelling!r} cannot name a source.")
    return spelling.strip()


def purpose(name: str, basis: str, description: str, who: str, why: str) -> Purpose:
    spelt = re.sub("[ _]", "-", basis.strip().lower())
    if spelt not in tuple(Basis):
        raise InputError(f"There is no lawful basis {basis!r}. The bases are {', '.join(Basis)}.")
    return Purpose(name=purpose_named(name), basis=Basis(spelt), description=description, who=who, why=why)


def restriction(source: str, roles: Iterable[str] | None, who: str, why: str) -> Restrict:
    named = None if roles is None else tuple(sorted({role_named(role).value for role in roles}))
    return Restrict(source=source_named(source), roles=named, who=who, why=why)


def detector_named(spelling: str) -> Detector:
    spelt = re.sub("[ _]", "-", spelling.strip().lower())
    if spelt not in tuple(Detector):
        raise InputError(f"There is no detector {spelling!r}. The detectors are {', '.join(Detector)}.")
    return Detector(spelt)


def policy(
    detector: str, action: str | None, source: str | None, column: str | None, who: str, why: str
) -> Policy:
    if action is not None and action.strip().lower() not in tuple(Action):
        raise InputError(f"There is no action {action!r}. The actions are {', '.join(Action)}.")
    if column == "" or max(len(source or ""), len(column or "")) > _LONGEST_NAME:
        raise InputError(f"The name of a source or a column has 1 to {_LONGEST_NAME:,} characters.")
    return Policy(
        detector=detector_named(detector),
        action=None if action is None else Action(action.strip().lower()),
        source=None if source is None else source_named(source),
        column=column,
        who=who,
        why=why,
    )
