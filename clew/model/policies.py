"""What policies look for, and what they can do about it."""

from enum import StrEnum


class Detector(StrEnum):
    """Where two find overlapping text, the earlier one names it."""

    SECRET = "secret"
    IBAN = "iban"
    CARD = "card"
    EMAIL = "email"
    NATIONAL_ID = "national-id"
    PHONE = "phone"


class Action(StrEnum):
    """From the mildest to the strictest."""

    ALLOW = "allow"
    ALERT = "alert"
    MASK = "mask"
    STOP = "stop"

    @property
    def hides(self) -> bool:
        return self in (Action.MASK, Action.STOP)


DEFAULTS = dict.fromkeys(Detector, Action.ALLOW) | {Detector.SECRET: Action.MASK, Detector.CARD: Action.MASK}
MASKED = "[masked "
"""How every mask starts."""
WITHHELD = "[withheld "
"""And every one that is put on a past version as it is read."""
