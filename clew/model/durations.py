"""Times and lengths of time, as people type them."""

import re
from datetime import UTC, datetime, timedelta

from clew.model.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400 + 6 * 3600}


def read_duration(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([0-9]{1,8}) ?([smhdw])|([0-9]{1,3}) ?(y)", text.strip().lower())):
        raise InputError(
            "Write a length of time as a number and one of s, m (minutes), h, d, w and y, as in 30d."
        )
    number, unit = filter(None, found.groups())
    return timedelta(seconds=int(number) * _SECONDS[unit])


def read_age(text: str) -> timedelta:
    """For what erases, where minutes must not pass for months."""
    if text.strip().lower().endswith("m"):
        raise InputError("`m` could be minutes or months. Write the age in days, weeks or years, as in 180d.")
    return read_duration(text)


def read_moment(given: datetime | str, what: str, after: datetime | None = None) -> datetime:
    """ISO 8601, in UTC unless it names a zone. With `after`, also a length of time from then."""
    try:
        if isinstance(given, str) and after and re.fullmatch(r"\d+ ?[a-zA-Z]", given.strip()):
            return after + read_age(given)
        moment = datetime.fromisoformat(given.strip()) if isinstance(given, str) else given
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        also = ", or as a length of time such as 2y" if after else ""
        raise InputError(f"Write {what} as in 2026-05-31 or 2026-05-31T14:30+02:00{also}.") from None
