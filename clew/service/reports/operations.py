"""The hub's operations on subject reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from clew.governance.access import Right
from clew.hub.catalogue.audit import Deed
from clew.hub.disk import replacing
from clew.model.errors import InputError
from clew.service.export_files import check_place
from clew.service.opening import AnyPath, OpenHub
from clew.service.reports.assembling import assemble
from clew.service.reports.document import Report
from clew.service.reports.page import page_of
from clew.service.reports.subjects import Subject
from clew.service.reports.tracking import Requests, answer_access, steady

_FORMATS = {".json": "json", ".html": "html", ".htm": "html"}


@dataclass(frozen=True)
class Made:
    document: Report
    """For the person."""
    notes: tuple[str, ...]
    """For the officer alone: what was withheld, as far as their role may know."""
    answered: tuple[str, ...] = ()
    """The ids of the requests that it closed."""

    def json(self) -> str:
        return self.document.model_dump_json(indent=2)

    def html(self) -> str:
        return page_of(self.document)


class Reports:
    """A `subject` is an entity's id, also an old one, or SOURCE:ID, also of a deleted record."""

    def __init__(self, hub: OpenHub) -> None:
        self._hub = hub
        self.requests = Requests(hub)

    def make(self, subject: str, *, draft: bool = False, unmasked: bool = False) -> Made:
        """A `draft` answers no request. Only the owner may have raw text `unmasked` by the policies."""
        with self._assembled(subject, unmasked) as (found, made):
            return self._issued(found, made, draft, unmasked)

    def write(self, subject: str, path: AnyPath, *, draft: bool = False, unmasked: bool = False) -> Made:
        """As `make`, and into a file of the format that its extension names."""
        self._hub.principal.require(Right.OWN)
        form = format_of(path := Path(path))
        check_place(path)
        with self._assembled(subject, unmasked) as (found, made), replacing(path) as file:
            file.write(f"{made.html() if form == 'html' else made.json()}\n".encode())
            file.flush()  # so that a full disk answers no request
            return self._issued(found, made, draft, unmasked)

    @contextmanager
    def _assembled(self, name: str, unmasked: bool) -> Iterator[tuple[Subject, Made]]:
        if unmasked:
            self._hub.principal.require(Right.OWN)
        with steady(self._hub, name) as subject:
            yield subject, Made(*assemble(self._hub, subject, unmasked=unmasked))

    def _issued(self, subject: Subject, made: Made, draft: bool, unmasked: bool) -> Made:
        who, report = self._hub.principal.name, made.document
        detail = f"on {report.id or 'no entity'}{', a draft' * draft}{', unmasked' * unmasked}"
        subject.storage.catalogue.record(Deed(who, "report", detail, subject.sources))
        if report.id:
            parts = ["records", *["name"] * bool(report.name), *["edges"] * bool(report.edges)]
            self._hub.note_read([(report.id, (*parts, *(value.property for value in report.values)))])
        return made if draft else replace(made, answered=tuple(answer_access(subject, who)))


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write a report to {path}: its name must end in .html or .json.")
    return _FORMATS[path.suffix.lower()]
