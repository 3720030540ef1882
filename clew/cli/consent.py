"""The commands for consent."""

import click

COMMANDS: list[click.Command] = []
