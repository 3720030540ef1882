"""The commands for tokens."""

from typing import TYPE_CHECKING

import click

from clew.cli import summaries
from clew.cli.session import say, with_hub

if TYPE_CHECKING:
    from clew.api import Hub


@click.group()
def token() -> None:
    """Make and revoke the server's bearer tokens."""


@token.command()
@click.argument("name")
@click.option("--role", required=True, metavar="ROLE", help="reader, ingest, steward, privacy or admin.")
@click.option("--purpose", metavar="P", help="What it reads for. A reader needs one.")
@click.option(
    "--expires", default="90d", show_default=True, metavar="TIME", help="As in 30m, 12h, 30d or 8w."
)
@with_hub
def create(hub: "Hub", name: str, role: str, purpose: str | None, expires: str) -> None:
    """Print a new token, which cannot be shown again. The log calls its holder NAME."""
    from clew.model.durations import read_duration

    say(hub.tokens.create(name, role, purpose, read_duration(expires)))
    if purpose and hub.rests_on_consent(purpose):
        say(summaries.without_personal_values(purpose, "token"), aside=True)


@token.command("list")
@with_hub
def list_tokens(hub: "Hub") -> None:
    """List the tokens, without their secrets."""
    rows = [
        (t.name, t.id, t.role.value, t.purpose or "", t.state, f"{t.expires_at:%Y-%m-%d %H:%M}", t.created_by)
        for t in hub.tokens.list()
    ]
    header = ("name", "id", "role", "purpose", "state", "expires (UTC)", "made by")
    say(summaries.table(header, rows) if rows else "There are no tokens. `clew token create` makes one.")


@token.command()
@click.argument("name")
@with_hub
def revoke(hub: "Hub", name: str) -> None:
    """End tokens and their subscriptions. NAME is their name, one token's id, or oidc:SUBJECT."""
    say(f"Revoked {summaries.counted(hub.tokens.revoke(name), 'token')}.")


COMMANDS: list[click.Command] = [token]
