import os

import pytest


@pytest.fixture(autouse=True)
def _no_backend(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("OPENLINEAGE")]:
        monkeypatch.delenv(name)
    yield
    for name in [name for name in os.environ if name.startswith("OPENLINEAGE__")]:
        del os.environ[name]  # the client adds these itself


@pytest.fixture
def people(loaded):
    loaded.set_purpose("support", "contract")
    return loaded
