"""The commands that record consent, and show how it stands."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from clew.cli.session import say, with_hub
from clew.cli.summaries import plain, table

if TYPE_CHECKING:
    from clew.api import Hub
    from clew.service.consent.standing import Cover

name = click.argument("name", metavar="ID")
purpose = click.option("--purpose", required=True, metavar="P", help="It need not be declared.")
properties = click.option("--properties", metavar="A,B", help="Only these. Default: all.")
evidence = click.option("--evidence", "--why", default="", help="What shows it, such as a form's number.")


@click.group()
def consent() -> None:
    """Record what people have granted and withdrawn. ID is an entity's id or SOURCE:ID."""


@consent.command()
@name
@purpose
@properties
@evidence
@click.option("--given", metavar="TIME", help="When it was given, as in 2026-05-31. Default: now.")
@click.option("--expires", metavar="TIME", help="A time, or a length of time such as 2y. Default: never.")
@with_hub
def grant(hub: "Hub", name: str, purpose: str, evidence: str, **terms: str | None) -> None:
    """Let a purpose see the records that are joined to this one now."""
    hub.consent.grant(name, purpose, evidence=evidence, **terms)
    _tell(hub, name, purpose, granted=True)


@consent.command()
@name
@purpose
@properties
@evidence
@with_hub
def withdraw(hub: "Hub", name: str, purpose: str, properties: str | None, evidence: str) -> None:
    """Hide an entity's personal values from a purpose, until a later grant. Also for an objection."""
    offset = hub.consent.withdraw(name, purpose, properties=properties, evidence=evidence)
    if hub.storage.changes.totals().resolved >= offset:
        _tell(hub, name, purpose)
    else:
        say("The withdrawal holds. Reads for that purpose wait for the load that is under way.")


@consent.command()
@name
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@with_hub
def show(hub: "Hub", name: str, as_json: bool) -> None:
    """Show what each purpose may see of an entity, and every grant and withdrawal."""
    standing = hub.consent.of(name)
    if as_json:
        say(json.dumps(asdict(standing), indent=2, ensure_ascii=False, default=lambda at: at.isoformat()))
        return
    if standing.covers:
        say(_covers(standing.covers) + "\n")
    rows = [
        (
            f"{own.given_at:%F %R}" if own.given_at else "undated",
            own.purpose,
            "grant" if own.granted else "withdrawal",
            ", ".join(own.properties or ["all"]),
            own.status,
            f"{own.expires_at:%F %R}" if own.expires_at else "",
            own.record or ("inheritance" if own.by == "inheritance" else "the entity"),
            own.evidence,
        )
        for own in standing.statements
    ]
    header = "given (UTC)", "purpose", "what", "properties", "status", "expires", "through", "evidence"
    say(table(header, rows) if rows else "Nothing has been granted or withdrawn.")


@consent.command()
@with_hub
def lapsed(hub: "Hub") -> None:
    """List the grants on entities that have since split. Enter each again, for the record that gave it."""
    rows = [(own.offset, own.purpose, ", ".join(map(str, own.records))) for own in hub.consent.lapsed()]
    say(table(("offset", "purpose", "records"), rows) if rows else "No grant has lapsed.")


def _tell(hub: "Hub", name: str, purpose: str, *, granted: bool = False) -> None:
    purpose = purpose.strip().lower()
    standing = hub.consent.of(name)
    say(_covers([own for own in standing.covers if own.purpose == purpose]))
    if all(own.properties == "none" for own in standing.covers if own.purpose == purpose) and granted:
        say("That grant has expired, or is no later than a withdrawal. See: clew consent show", aside=True)
    if purpose not in hub.purposes():
        say(
            plain(f"The purpose {purpose} is not declared, so it rests on consent. Check its spelling."),
            aside=True,
        )


def _covers(covers: "list[Cover]") -> str:
    rows = [(own.purpose, own.basis, own.record, own.properties) for own in covers]
    return table(("purpose", "basis", "record", "personal properties that it sees"), rows)


COMMANDS: list[click.Command] = [consent]
