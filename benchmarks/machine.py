"""What the figures were measured on."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.tables import Table

_PACKAGES = ("clew", "splink", "polars", "duckdb", "numpy", "rapidfuzz")


def describe() -> Table:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    installed = {package.name.lower(): package.version for package in distributions()}
    rows = [
        ["CPU", _processor()],
        ["Cores", str(cores)],
        ["Memory", f"{memory / 1e9:.1f} GB"],
        ["System", f"{platform.system()} {platform.machine()}"],
        ["Python", platform.python_version()],
        *([name, installed[name]] for name in _PACKAGES if name in installed),
    ]
    return Table("Machine and versions", ["Part", "Value"], rows)


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
