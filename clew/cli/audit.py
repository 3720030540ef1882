"""The command for the audit log."""

import json
from typing import TYPE_CHECKING

import click

from clew.cli.session import say, with_hub
from clew.cli.summaries import table

if TYPE_CHECKING:
    from clew.api import Hub


@click.command()
@click.option("--last", type=click.IntRange(1), default=50, show_default=True, help="How many to list.")
@click.option("--all", "whole", is_flag=True, help="List every entry.")
@click.option("--who", metavar="NAME", help="Only what they did.")
@click.option("--action", metavar="ACTION", help="Only this action, such as purge or token.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with each entry's digest.")
@click.option("--check", "digest", metavar="DIGEST", help="Check the chain, and that it has this entry.")
@with_hub
def audit(
    hub: "Hub", last: int, whole: bool, who: str | None, action: str | None, as_json: bool, digest: str | None
) -> None:
    """List who loaded, decided or administered what, and when."""
    if digest is not None:
        if faults := hub.audit.check(digest):
            raise click.ClickException("\n".join(faults))
        say("The audit log is sound, and has that entry.")
        return
    entries = hub.audit.entries(first=None if whole else last, who=who, action=action)[::-1]
    if as_json:
        for entry in entries:
            say(json.dumps(vars(entry) | {"recorded_at": entry.recorded_at.isoformat()}))
    elif entries:
        rows = (
            (
                e.number,
                f"{e.recorded_at:%F %T}",
                e.who,
                e.action,
                e.detail,
                ", ".join(e.sources),
                e.offset or "",
            )
            for e in entries
        )
        say(table(("Entry", "When (UTC)", "Who", "Action", "Detail", "Sources", "Offset"), rows))
        say(f"\nThe digest of entry {entries[-1].number} is {entries[-1].digest}.")
    else:
        say("The audit log has no such entries.", aside=True)


COMMANDS: list[click.Command] = [audit]
