"""Starting and stopping: workers, signals and the demo."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

from clew import Hub
from clew.model.errors import InputError
from clew.web import serve
from clew.web.server import announce
from tests.hubs import command
from tests.test_docs import blocks
from tests.web.serving import load, names, running, search, served


def workers(server):
    pid = server.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def fresh_searches(server, token):
    """Each on a connection of its own, so that both workers get some."""
    with server.client(token) as client:
        client.headers["Connection"] = "close"
        return [search(client, "smith") for _ in range(20)]


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name
)
def test_no_worker_outlives_the_server(hub, token, ending):
    with served(hub, "--workers", "2") as server:
        started = workers(server)
        assert len(started) == 2
        assert list(map(names, fresh_searches(server, token))) == [["John Smith"]] * 20
        server.process.send_signal(ending)
        assert server.process.wait(60) == (-ending if ending is signal.SIGKILL else 0)
        while ending is signal.SIGKILL and not all(map(has_ended, started)):
            time.sleep(0.05)
        assert all(map(has_ended, started))
        assert server.log.read_text() == ""


def test_a_worker_that_dies_is_replaced_and_a_revocation_holds_in_all(hub):
    token = hub.tokens.create("shared", "steward")
    with served(hub, "--workers", "2") as server:
        os.kill(killed := workers(server)[0], signal.SIGKILL)
        while killed in workers(server):
            time.sleep(0.05)
        assert {response.status_code for response in fresh_searches(server, token)} == {200}
        hub.tokens.revoke("shared")
        assert {response.status_code for response in fresh_searches(server, token)} == {401}
        assert "Another takes its place" in server.log.read_text()


@pytest.mark.parametrize("count", [1, 2])
def test_a_port_in_use_is_a_clear_error(hub, count):
    with (
        socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken,
        pytest.raises(InputError, match="already in use"),
    ):
        serve(hub, "127.0.0.1", taken.getsockname()[1], print, count)


def test_an_empty_host_is_not_taken_for_every_address(hub, monkeypatch):
    monkeypatch.delattr(socket, "create_server")  # so that even a failing test opens nothing
    with pytest.raises(InputError, match="Give an address"):
        serve(hub, "", 0, print)


@pytest.mark.parametrize(
    ("host", "url", "warns"),
    [
        ("127.0.0.1", "http://127.0.0.1:80", False),
        ("::1", "http://[::1]:80", False),
        ("0.0.0.0", "http://127.0.0.1:80", True),
        ("::", "http://[::1]:80", True),
    ],
)
def test_an_address_beyond_loopback_gets_a_warning(caplog, host, url, warns):
    assert (announce(host, 80), "TLS" in caplog.text) == (url, warns)


@pytest.mark.parametrize("count", ["1", "2"])
def test_the_server_delivers_streams(tmp_path, count):
    with Hub(tmp_path / "hub") as hub:
        load(hub, "John", "Smith")
        hub.set_purpose("support", "contract")
        with served(hub, "--workers", count):
            hub.streams.create("people", purpose="support", type="Person", folder=tmp_path / "mirror")
            while not (files := list((tmp_path / "mirror").glob("*.parquet"))):
                time.sleep(0.05)
    assert pl.read_parquet(files)["name"].to_list() == ["John Smith"]


def test_the_manuals_examples_work(server, hub, token, tmp_path):
    examples = [block for block in blocks("docs/server.md", "sh") if "curl" in block]
    script = "".join(examples).replace("http://127.0.0.1:8000", server.url)
    settings = {**os.environ, "TOKEN": token, "no_proxy": "*"}
    shown = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=settings)
    assert (b'"John Smith"' in shown, b'"accepted":1' in shown) == (True, True)
    assert "John Smith" in (tmp_path / "leeds.csv").read_text()


def test_the_demos_link_and_commands_work_and_it_shows_what_another_process_loads(tmp_path):
    folder = tmp_path / "Ann's hub"
    with running(command("demo", "--hub", folder, "--port", "0")) as server:
        printed = ""
        while "clew query" not in printed:
            printed += next(server.process.stdout)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        script = printed.partition("terminal:")[2]
        shown = subprocess.check_output(
            ["bash", "-ec", script], env={**os.environ, "PATH": path, "no_proxy": "*"}
        )
        assert shown.count(b'"John Smith"') == 2
        with (
            server.client(re.search(rf"{server.url}/#token=(\S+)", printed)[1]) as client,
            Hub(folder) as hub,
        ):
            assert names(search(client, "cecily vandermolen")) == []
            load(hub, "Cecily", "Vandermolen", "mine")
            assert names(search(client, "cecily vandermolen")) == ["Cecily Vandermolen"]
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
