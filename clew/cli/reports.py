"""The commands for reports."""

import click

COMMANDS: list[click.Command] = []
