"""Turns the purposes and restrictions that someone asks for into checked journal entries."""

import re
from collections.abc import Iterable

from clew.governance.access import role_named
from clew.hub.entries import Basis, Purpose, Restrict
from clew.model.errors import InputError

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")


def purpose_named(spelling: str) -> str:
    """The same name in any letter case, so that no slip of the shift key makes another purpose."""
    if not _NAME.fullmatch(name := spelling.strip().lower()):
        raise InputError("A purpose's name has up to 64 letters, digits, dots, hyphens and underscores.")
    return name


def purpose(name: str, basis: str, description: str, who: str, why: str) -> Purpose:
    spelt = re.sub("[ _]", "-", basis.strip().lower())
    if spelt not in tuple(Basis):
        raise InputError(f"There is no lawful basis {basis!r}. The bases are {', '.join(Basis)}.")
    return Purpose(name=purpose_named(name), basis=Basis(spelt), description=description, who=who, why=why)


def restriction(source: str, roles: Iterable[str] | None, who: str, why: str) -> Restrict:
    if not source.strip() or ":" in source:
        raise InputError(f"{source!r} cannot name a source.")
    named = None if roles is None else tuple(sorted({role_named(role).value for role in roles}))
    return Restrict(source=source.strip(), roles=named, who=who, why=why)
