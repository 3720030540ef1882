from contextlib import ExitStack

import pytest

from clew import Hub
from tests.erasure.conftest import plant, planted  # noqa: F401


@pytest.fixture
def other(tmp_path):
    """Opens a hub in another folder."""
    with ExitStack() as hubs:
        yield lambda name="restored": hubs.enter_context(Hub(tmp_path / name))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "hub.backup"
