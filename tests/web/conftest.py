import pytest

from clew import Hub
from tests.web.serving import load, served


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("web") / "hub") as hub:
        load(hub, "John", "Smith")
        hub.set_purpose("support", "contract")
        yield hub


@pytest.fixture(scope="module")
def token(hub):
    return hub.tokens.create("app", "steward")


@pytest.fixture(scope="module")
def server(hub, token):
    with served(hub) as server:
        yield server
        assert server.log.read_text() == "", "no request may reach the log"


@pytest.fixture
def client(server, token):
    with server.client(token) as client:
        yield client
