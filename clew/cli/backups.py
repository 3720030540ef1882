"""The commands for backups and the master key."""

import click

COMMANDS: list[click.Command] = []
