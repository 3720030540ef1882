"""Runs work in processes of its own, and measures their wall time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import ParamSpec, TypeVar

ROOT = Path(__file__).resolve().parents[1]
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024

Command = Sequence[str | Path]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class CommandError(Exception):
    """A command failed, so there is nothing to measure."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    """The largest resident size that any one of the processes reached."""


def python(*arguments: str | Path) -> Command:
    return [sys.executable, *arguments]


def clew(*arguments: str | Path) -> Command:
    return python("-m", "clew", *arguments)


def isolated(
    work: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
) -> Result:
    """Calls a function in a new interpreter, which starts cold and gives all its memory back."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(work, *arguments, **options).result()


def run(*commands: Command) -> Cost:
    """Runs the commands one after another."""
    # Linux counts a parent's peak memory as its child's too, so the parent has to be a small process.
    costs = [isolated(_measure, command) for command in commands]
    return Cost(sum(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))


def _measure(command: Command) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            shown = " ".join(map(str, command))
            raise CommandError(f"`{shown}` ended with status {process.returncode}:\n{output.read()}")
    return Cost(seconds, usage.ru_maxrss * _BYTES_PER_RSS_UNIT / 1e9)
