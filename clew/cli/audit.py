"""The command for the audit log."""

import click

COMMANDS: list[click.Command] = []
