"""The commands that take data out."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clew.cli.session import json_object, say, with_hub
from clew.cli.summaries import counted

if TYPE_CHECKING:
    from clew.api import Hub

_output = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A .csv, .tsv, .parquet, .jsonl or .xlsx file.",
)


@click.command()
@click.argument("graphql")
@click.option("--variables", default="{}", metavar="JSON", help="The query's variables, as a JSON object.")
@with_hub
def query(hub: "Hub", graphql: str, variables: str) -> None:
    """Run a GraphQL query or mutation (- reads it from stdin) on up-to-date stores, and print the JSON."""
    values = json_object(variables, "--variables")
    response = hub.query(sys.stdin.read() if graphql == "-" else graphql, values)
    say(json.dumps(response, indent=2, ensure_ascii=False))
    if response.get("errors"):
        raise click.ClickException(response["errors"][0]["message"])


@click.group()
def export() -> None:
    """Write the hub's links, entities or raw records to a file."""


@export.command()
@_output
@with_hub
def links(hub: "Hub", output: Path) -> None:
    """Write source, id and entity for every live record."""
    say(f"Wrote {counted(hub.export_links(output), 'link')} to {output}.", aside=True)


@export.command()
@_output
@click.option("--type", metavar="TYPE", help="Only the entities of this type.")
@click.option("--where", metavar="JSON", help="Only those that pass this filter, spelt as in GraphQL.")
@click.option("--purpose", metavar="P", help="Only what a reader for this purpose may see.")
@with_hub
def entities(hub: "Hub", output: Path, type: str | None, where: str | None, purpose: str | None) -> None:
    """Write a row per entity: its id, type, name and chosen values."""
    written = hub.export_entities(output, type, json_object(where, "--where"), purpose=purpose)
    say(f"Wrote {counted(written, 'entity', 'entities')} to {output}.", aside=True)


@export.command()
@_output
@click.option("--source", metavar="NAME", help="Only the records of this source.")
@with_hub
def records(hub: "Hub", output: Path, source: str | None) -> None:
    """Write every live record's source, id and raw values, which a table calls values.COLUMN."""
    say(f"Wrote {counted(hub.export_records(output, source), 'record')} to {output}.", aside=True)


COMMANDS: list[click.Command] = [query, export]
