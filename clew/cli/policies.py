"""The commands for policies."""

import click

COMMANDS: list[click.Command] = []
