"""Short ways to restore a hub, and to cut something short."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.hubs import ids, raw

_KILLED = """
import os, pkgutil, signal, sys
from clew.cli import main

place, _, name = sys.argv[1].rpartition(".")
setattr(pkgutil.resolve_name(place), name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
main(sys.argv[2:])
"""


def needs(hub):
    """What a restore asks for."""
    return {"key_file": hub.folder / "clew.key", "ledger": hub.folder / "ledger"}


def contents(hub):
    return ids(hub), raw(hub), hub.entities().sort("id").rows(), hub.log().rows()


def actions(hub):
    return [entry.action for entry in reversed(hub.audit.entries(first=None))]


def killed_at(function, *arguments):
    """Runs a command, which dies where it would call that function."""
    done = subprocess.run([sys.executable, "-c", _KILLED, function, *map(str, arguments)])
    assert done.returncode == -9


class CutShortError(Exception):
    pass


def cut_short(*arguments, **options):
    raise CutShortError


@contextmanager
def cut_at(function, stand_in=cut_short):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(function, stand_in)
        with pytest.raises(CutShortError):
            yield
