import pytest

from clew.service.streams import delivering
from tests.histories import load
from tests.streams.receiving import Receiver


@pytest.fixture(autouse=True)
def _settings(monkeypatch):
    for name in ("CLEW_WEBHOOK_HOSTS", "CLEW_MIRROR_DATABASES", "CLEW_MIRROR_FOLDER", "CLEW_STREAM_BROKERS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(delivering, "FIRST_WAIT_SECONDS", 0.01)


@pytest.fixture
def people(hub):
    hub.set_purpose("support", "contract")
    load(hub, "crm", {0: "Leeds", 1: "York", 2: "Leeds"})
    return hub


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as started:
        monkeypatch.setenv("CLEW_WEBHOOK_HOSTS", f"127.0.0.1:{started.server_port}")
        yield started
