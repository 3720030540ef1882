"""Turns the purposes and restrictions that someone asks for into checked journal entries."""

import re
from collections.abc import Iterable

from clew.governance.access import role_named
from clew.hub.entries import Basis, Purpose, Restrict
from clew.model.errors import InputError

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")


def purpose_named(spelling: str) -> str:
    return _named(spelling, "purpose")


def hold_named(spelling: str) -> str:
    return _named(spelling, "hold")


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


def _named(spelling: str, what: str) -> str:
    """The same name in any letter case, so that no slip of the shift key makes another."""
    if not _NAME.fullmatch(name := spelling.strip().lower()):
        raise InputError(f"A {what}'s name has up to 64 letters, digits, dots, hyphens and underscores.")
    return name
