"""The commands with which a steward corrects the hub."""

from typing import TYPE_CHECKING

import click

from clew.cli import summaries
from clew.cli.session import say, with_hub

if TYPE_CHECKING:
    from clew.api import Hub

why = click.option("--why", default="", help="A reason, for the log.")


@click.command()
@click.argument("entity", metavar="ID")
@click.argument("settings", nargs=-1, required=True, metavar="PROPERTY=VALUE...")
@why
@with_hub
def edit(hub: "Hub", entity: str, settings: tuple[str, ...], why: str) -> None:
    """Set values over whatever the sources say. ID is an entity's id or SOURCE:ID. PROPERTY= clears one."""
    if not all("=" in setting for setting in settings):
        raise click.UsageError("Write each value as PROPERTY=VALUE, in quotes if it has spaces.")
    values = {name: value for name, _, value in (setting.partition("=") for setting in settings)}
    recorded(hub, hub.edit(entity, values, why=why))


@click.command()
@click.argument("entities", nargs=-1, required=True, metavar="ID ID...")
@why
@with_hub
def merge(hub: "Hub", entities: tuple[str, ...], why: str) -> None:
    """Make entities one. Each ID is an entity's id or SOURCE:ID."""
    recorded(hub, hub.merge(*entities, why=why))


@click.command()
@click.argument("records", nargs=-1, required=True, metavar="SOURCE:ID...")
@why
@with_hub
def split(hub: "Hub", records: tuple[str, ...], why: str) -> None:
    """Move records, together, out of their entity."""
    recorded(hub, hub.split(*records, why=why))


@click.command()
@click.argument("offset", type=int, required=False)
@why
@with_hub
def undo(hub: "Hub", offset: int | None, why: str) -> None:
    """Revert the load or decision at OFFSET in `clew log`, or else the latest one."""
    recorded(hub, hub.undo(offset, why=why))


@click.command()
@with_hub
def log(hub: "Hub") -> None:
    """List every load and decision, with its offset."""
    rows = (
        (str(offset), f"{at:%Y-%m-%d %H:%M:%S}", who, f"{what} (undone)" if undone else what, why)
        for offset, at, who, _, what, why, undone in hub.log().iter_rows()
    )
    say(summaries.table(("offset", "when (UTC)", "who", "what", "why"), rows))


def recorded(hub: "Hub", offset: int) -> None:
    what = summaries.plain(hub.log().filter(offset=offset)["what"].item())
    say(f"Recorded the {what}. `clew undo {offset}` reverts that.")
    say(summaries.totals(hub.status()))


COMMANDS: list[click.Command] = [edit, merge, split, undo, log]
