"""The commands that say what to do with card numbers, secrets and the like, and list where they are."""

from typing import TYPE_CHECKING, Any

import click

from clew.cli import summaries
from clew.cli.session import say, with_hub
from clew.cli.stewardship import recorded, why

if TYPE_CHECKING:
    from clew.api import Hub

RECORDS_SHOWN = 3
_source = click.option("--source", metavar="NAME", help="For this source alone.")
_column = click.option("--column", metavar="NAME", help="For this column alone, as its source names it.")


@click.group()
def policy() -> None:
    """Find, mask or stop card numbers, secrets and the like."""


@policy.command("set")
@click.argument("detector")
@click.argument("action")
@_source
@_column
@why
@with_hub
def set_policy(hub: "Hub", detector: str, action: str, **scope: Any) -> None:
    """Say what happens to what DETECTOR finds, in past and future rows.

    DETECTOR is card, secret, iban, national-id, email or phone. ACTION is allow, alert, mask or stop.
    """
    recorded(hub, offset := hub.policies.set(detector, action, **scope))
    if (scope["source"] or scope["column"]) and not hub.policies.reaches(offset):
        say("No such source or column is loaded yet. The policy holds once one is.", aside=True)


@policy.command("remove")
@click.argument("detector")
@_source
@_column
@why
@with_hub
def remove_policy(hub: "Hub", detector: str, **scope: Any) -> None:
    """Remove a policy, so that a wider one or the default holds again."""
    recorded(hub, hub.policies.remove(detector, **scope))


@policy.command("list")
@with_hub
def list_policies(hub: "Hub") -> None:
    """List the policies in force. The narrowest one that fits a column holds."""
    rows = [
        (own.detector, own.action, own.source or "*", own.column or "*", own.set_by or "default", own.why)
        for own in hub.policies.standing()
    ]
    say(summaries.table(("detector", "action", "source", "column", "set by", "why"), rows))


@policy.command()
@_source
@click.option("--load", type=int, metavar="OFFSET", help="In that load's rows, in place of the live records.")
@click.option("--all", "everything", is_flag=True, help="Also run the detectors that have no policy.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every record.")
@with_hub
def findings(hub: "Hub", source: str | None, load: int | None, everything: bool, as_json: bool) -> None:
    """List what the policies find: where, how often and in which records, but never the value."""
    found = hub.policies.findings(source, load=load, everything=everything)
    if as_json:
        say(found.write_json())
    elif found.is_empty():
        say("The policies find nothing.")
    else:
        header = ("source", "column", "detector", "action", "count")
        some = found["records"].list.head(RECORDS_SHOWN).list.join(", ")
        rows = [
            (*row, named + ", ..." * (row[-1] > RECORDS_SHOWN))
            for row, named in zip(found[list(header)].iter_rows(), some, strict=True)
        ]
        say("\n".join((summaries.table((*header, "records"), rows), *summaries.policy_advice(found))))


COMMANDS: list[click.Command] = [policy]
