"""Engines are set in a file or the environment, and a wrong setting is named without its password."""

import pytest

from clew.model.engines import Engines, importing, lease_seconds, shown
from clew.model.errors import InputError


def test_the_environment_overrides_the_file(tmp_path, monkeypatch):
    assert Engines.of(tmp_path / "absent") == Engines()
    (tmp_path / "clew.toml").write_text('\ufeffgraph_url = "bolt://a"\nqueue_url = " amqp://me:pw@b "\n')
    monkeypatch.setenv("CLEW_GRAPH_URL", "neo4j+s://c")
    monkeypatch.setenv("CLEW_QUEUE_URL", "")
    engines = Engines.of(tmp_path)
    assert (engines.graph, engines.queue, engines.search) == ("neo4j+s://c", "amqp://me:pw@b", None)
    assert "pw" not in repr(engines)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('graph = "bolt://me:secret@a"', "no setting `graph`"),
        ('graph_url = "http://me:secret@a"', "starts with neo4j://"),
        ("graph_url = 7", "must be a URL"),
        ("graph_url = bolt://me:secret@a", "not valid TOML"),
        ('graph_url = "bolt://me:secret/x@a"', "%2F"),
        ('graph_url = "bolt://me:x@secret@a"', "%40"),
        ('graph_url = "bolt://me:secret#x@a"', "%2F"),
        ('graph_url = "bolt://me:secret@[a"', "no valid URL"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, text, cause):
    (tmp_path / "clew.toml").write_text(text)
    with pytest.raises(InputError, match=cause) as refused:
        Engines.of(tmp_path)
    assert "secret" not in str(refused.value)


def test_a_url_is_shown_without_credentials_or_options():
    assert shown("postgresql://me:p%40ss@db:5432/crm?password=x") == "postgresql://db:5432/crm"


@pytest.mark.parametrize("text", ["0", "soon", "nan", "601"])
def test_a_lease_has_bounds(monkeypatch, text):
    monkeypatch.setenv("CLEW_LEASE_SECONDS", text)
    with pytest.raises(InputError, match="from 1 to 600"):
        lease_seconds()


def test_a_missing_driver_names_its_extra():
    with pytest.raises(InputError, match=r"clew\[neo4j\]"), importing("neo4j"):
        __import__("absent_driver")
