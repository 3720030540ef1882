"""Who is asking, and what their role allows."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from clew.model.errors import ForbiddenError, InputError


class Role(StrEnum):
    READER = "reader"
    INGEST = "ingest"
    STEWARD = "steward"
    PRIVACY = "privacy"
    ADMIN = "admin"
    OWNER = "owner"
    """Whoever holds the master key, as the command line does. No token has this role."""


class Right(StrEnum):
    """Each is worded to follow "may not"."""

    READ = "read entities"
    LOAD = "load clues"
    DECIDE = "act as a steward"
    GOVERN = "act as a privacy officer"
    ADMINISTER = "administer the hub"
    OWN = "use the hub's own files"


TOKEN_ROLES = tuple(role for role in Role if role is not Role.OWNER)
_RIGHTS = {
    Role.READER: {Right.READ},
    Role.INGEST: {Right.LOAD},
    Role.STEWARD: {Right.READ, Right.LOAD, Right.DECIDE},
    Role.PRIVACY: {Right.READ, Right.GOVERN},
    Role.ADMIN: set(Right) - {Right.OWN},
    Role.OWNER: set(Right),
}


@dataclass(frozen=True)
class Principal:
    name: str
    """What the journal calls them."""
    role: Role
    purpose: str | None = None
    """What they read for. A reader must have one."""
    credential: str | None = None
    """Tells their token from every other, also of the same name. It is no secret."""
    expires_at: datetime | None = None

    def may(self, right: Right) -> bool:
        return right in _RIGHTS[self.role]

    def require(self, right: Right) -> None:
        if not self.may(right):
            roles = " or ".join(role for role in TOKEN_ROLES if right in _RIGHTS[role]) or Role.OWNER
            raise ForbiddenError(f"The role {self.role} may not {right}. That takes the role {roles}.")


def role_named(spelling: str) -> Role:
    for role in TOKEN_ROLES:
        if role == spelling.strip().lower():
            return role
    raise InputError(f"There is no role {spelling!r}. The roles are {', '.join(TOKEN_ROLES)}.")
