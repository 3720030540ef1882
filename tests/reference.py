"""Generates the reference page of the command line. `make docs` writes it."""

from pathlib import Path

import click

from clew.cli import main

PAGE = Path(__file__).resolve().parents[1] / "docs" / "cli.md"


def sections(command, parent):
    context = click.Context(
        command, parent, info_name=command.name, terminal_width=100, **command.context_settings
    )
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from sections(command.commands[name], context)
    else:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"


def page():
    introduction = (
        "# Command line\n\nResults go to stdout, and progress and errors to stderr.\n"
        "A failure exits non-zero. `make docs` generates this page.\n"
    )
    return "\n".join([introduction, *sections(main, None)])


if __name__ == "__main__":
    PAGE.write_text(page())
