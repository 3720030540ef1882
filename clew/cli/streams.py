"""The commands for streams."""

import click

COMMANDS: list[click.Command] = []
