"""The commands for subject reports, and for the requests that have a deadline."""

import json
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clew.cli.session import say, with_hub
from clew.cli.summaries import counted, plain, table

if TYPE_CHECKING:
    from clew.api import Hub
    from clew.service.reports.requests import Request

_DAY = click.DateTime(["%Y-%m-%d"])
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("subject", metavar="ID")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write this .html or .json file.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "html"], case_sensitive=False),
    help="What to print. Default: json.",
)
@click.option("--draft", is_flag=True, help="Answer no request, to read the report over first.")
@click.option("--unmasked", is_flag=True, help="Give raw text that policies mask, such as card numbers.")
@with_hub
def report(
    hub: "Hub", subject: str, output: Path | None, form: str | None, draft: bool, unmasked: bool
) -> None:
    """Give all that the hub holds on a person. ID is an entity's id or SOURCE:ID."""
    from clew.service.reports.operations import format_of

    if output is None:
        made = hub.reports.make(subject, draft=draft, unmasked=unmasked)
        say(made.html() if form == "html" else made.json())
    elif form not in (None, format_of(output)):
        raise click.UsageError(f"{output} is no name for a file of {form}.")
    else:
        made = hub.reports.write(subject, output, draft=draft, unmasked=unmasked)
        say(f"Wrote {output}.", aside=True)
    for note in made.notes:
        say(f"For you alone: {plain(note)}", aside=True)
    if made.answered:
        say(f"Recorded as the answer to {', '.join(made.answered)}.", aside=True)


@click.group()
def request() -> None:
    """Track what people have asked for, and by when it is due."""


@request.command("open")
@click.argument("subject", metavar="ID")
@click.option(
    "--kind",
    required=True,
    metavar="KIND",
    help="access, erasure, rectification, restriction, portability, objection or other.",
)
@click.option("--received", type=_DAY, metavar="DATE", help="As 2026-03-31. Default: today.")
@click.option("--due", type=_DAY, metavar="DATE", help="Default: a calendar month after it was received.")
@click.option("--reference", default="", help="Your own case number, or a note.")
@_as_json
@with_hub
def open_request(
    hub: "Hub",
    subject: str,
    kind: str,
    received: datetime | None,
    due: datetime | None,
    reference: str,
    as_json: bool,
) -> None:
    """Record a request. ID is an entity's id or SOURCE:ID."""
    days = {name: day.date() if day else None for name, day in (("received", received), ("due", due))}
    _tell(hub.reports.requests.open(subject, kind, **days, reference=reference), as_json)


@request.command("list")
@_as_json
@with_hub
def list_requests(hub: "Hub", as_json: bool) -> None:
    """List the requests: the open ones first, by their deadline."""
    found = hub.reports.requests.list()
    rows = [
        (r.id, r.kind, r.records[0] if r.records else "(erased)", r.received, r.due, _state(r), r.reference)
        for r in found
    ]
    if as_json:
        say(json.dumps([own.as_data() for own in found], default=str, indent=2))
    else:
        header = ("id", "kind", "about", "received", "due", "state", "reference")
        say(table(header, rows) if rows else "There are no requests.")


@request.command()
@click.argument("id", metavar="REQUEST")
@click.option("--why", required=True, help="The reason, which the person must be told.")
@click.option("--months", type=int, help="1 or 2. Default: what is left of two months.")
@_as_json
@with_hub
def extend(hub: "Hub", id: str, why: str, months: int | None, as_json: bool) -> None:
    """Move a deadline, by at most two months in all."""
    _tell(hub.reports.requests.extend(id, why=why, months=months), as_json)


@request.command()
@click.argument("id", metavar="REQUEST")
@click.option("--outcome", default="answered", show_default=True, help="answered, refused or withdrawn.")
@click.option("--why", default="", help="What was done. A refusal needs it.")
@_as_json
@with_hub
def close(hub: "Hub", id: str, outcome: str, why: str, as_json: bool) -> None:
    """Close a request that no report or purge has answered."""
    _tell(hub.reports.requests.close(id, outcome, why=why), as_json)


def _tell(request: "Request", as_json: bool) -> None:
    if as_json:
        say(json.dumps(request.as_data(), default=str, indent=2))
    else:
        say(f"Request {request.id}, for {request.kind}, due {request.due}: {_state(request)}.")


def _state(request: "Request") -> str:
    if (days := request.days_left) is None:
        late = ", late" if request.closed and request.closed > request.due else ""
        return f"{request.outcome} {request.closed}{late}"
    if days < 0:
        return f"OVERDUE by {counted(-days, 'day')}"
    return f"{counted(days, 'day')} left" if days else "due today"


COMMANDS: list[click.Command] = [report, request]
