"""A report as one HTML page that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Iterator
from datetime import date, datetime
from functools import cache
from importlib.resources import files
from itertools import groupby
from operator import attrgetter

import jinja2

from clew.service.reports.document import Clue, Record, Report

_LABELS = {
    "name": "Full name",
    "givenName": "First name",
    "familyName": "Surname",
    "birthDate": "Date of birth",
    "birthPlace": "Place of birth",
    "alias": "Other names",
    "honorific": "Title",
    "nationalId": "National ID",
    "taxId": "Tax number",
    "url": "Web address",
    "records": "Which records are yours",
    "edges": "Connections",
    "identifiers": "Reference numbers",
}


def page_of(report: Report) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    details = [(name, list(own)) for name, own in groupby(report.values, attrgetter("property"))]
    details.sort(key=lambda detail: detail[0] in ("description", "url"))  # which every type declares first
    return _template().render(report=report, details=details, style=style, style_digest=digest)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"label": _label, "day": _day, "time": _time, "span": _span, "versions": _versions}
    return environment.get_template("page.html")


def _label(name: str) -> str:
    return _LABELS.get(name) or re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", " ", name).capitalize()


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _time(moment: datetime) -> str:
    return f"{_day(moment)}, {moment:%H:%M}"


def _span(days: float) -> str:
    count, unit = (days / 365, "year") if days % 365 == 0 else (days, "day")
    if days < 1:
        count, unit = days * 24, "hour"
    return f"{count:g} {unit}{'s' * (count != 1)}"


def _versions(record: Record) -> Iterator[tuple[Clue, dict[str, str]]]:
    """The clue that holds, or else the last to say anything, whole. Then the others, where they differ."""
    main = max(record.clues, key=lambda clue: (clue.current, bool(clue.values)))
    yield main, main.values
    for clue in record.clues:
        if clue is not main:
            yield clue, {name: text for name, text in clue.values.items() if main.values.get(name) != text}
