"""Lets `python -m clew` stand for the `clew` command."""

from clew.cli import main

main()
