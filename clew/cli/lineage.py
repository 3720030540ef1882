"""The commands for lineage."""

import click

COMMANDS: list[click.Command] = []
