"""The commands for the queue."""

import json
from typing import TYPE_CHECKING, BinaryIO

import click

from clew.cli import summaries
from clew.cli.session import say, with_hub

if TYPE_CHECKING:
    from clew.api import Hub

_ALL = click.option("--all", "every", is_flag=True, help="Every dead letter.")


@click.command()
@click.argument("file", type=click.File("rb"))
@with_hub
def publish(hub: "Hub", file: BinaryIO) -> None:
    """Put the JSON clues of FILE, or with - of the standard input, on the queue."""
    from clew.service.queue import publish_clues

    say(f"Queued {summaries.counted(publish_clues(hub, file.read()), 'clue')}.")


@click.group()
def queue() -> None:
    """Deal with the queued messages that could not be loaded."""


@queue.command("dead-letters")
@click.option("--first", type=click.IntRange(1), default=100, metavar="N", help="How many. Default: 100.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with each message's decrypted body.")
@with_hub
def list_dead_letters(hub: "Hub", first: int, as_json: bool) -> None:
    """List the messages that were set aside, and why."""
    from clew.service.queue import dead_letters

    rows = []
    for letter in dead_letters(hub, first):
        when = letter.received_at.isoformat(timespec="seconds") if letter.received_at else None
        rows.append((letter.id, when or "", letter.reason))
        if as_json:
            body = None if letter.body is None else letter.body.decode(errors="backslashreplace")
            say(json.dumps({"id": letter.id, "receivedAt": when, "reason": letter.reason, "body": body}))
    if not as_json:
        say(summaries.table(("id", "received", "reason"), rows) if rows else "There are no dead letters.")


@queue.command("redeliver")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@_ALL
@click.option("--as-received", is_flag=True, help="Order clues that state no order by when they first came.")
@with_hub
def redeliver_letters(hub: "Hub", ids: tuple[str, ...], every: bool, as_received: bool) -> None:
    """Put dead letters back on the queue. Their clues that were loaded are not loaded twice."""
    from clew.service.queue import redeliver

    count = redeliver(hub, _chosen(ids, every), as_received=as_received)
    say(f"Queued {summaries.counted(count, 'message')} again.")


@queue.command("discard")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@_ALL
@with_hub
def discard_letters(hub: "Hub", ids: tuple[str, ...], every: bool) -> None:
    """Delete dead letters for good."""
    from clew.service.queue import discard

    say(f"Discarded {summaries.counted(discard(hub, _chosen(ids, every)), 'message')}.")


def _chosen(ids: tuple[str, ...], every: bool) -> frozenset[str] | None:
    if bool(ids) == every:
        raise click.UsageError("Give either the ids of dead letters or --all.")
    return None if every else frozenset(ids)


COMMANDS: list[click.Command] = [publish, queue]
