"""Backups, the audit log and a change of key on real servers."""

from urllib.parse import urlencode

import psycopg
import pytest

from clew.hub.catalogue import RotatedError
from clew.hub.folder import read_stamp
from clew.hub.stamp import read_key
from clew.model.errors import DamageError, InputError
from tests.erasure.places import MARKER, places_with
from tests.erasure.test_servers import in_postgres, in_search
from tests.hubs import groups
from tests.keeping.keeping import actions, contents, cut_at, needs


def marked(texts):
    return MARKER in "".join(texts).lower()


def test_a_hub_goes_from_a_folder_to_postgres_and_back(planted, other, file, postgres, monkeypatch):
    planted.keeping.backup(file)
    planted.erasure.purge("crm:zxqwv1")
    expected, whole, served = groups(planted), file.read_bytes(), other("served")
    with monkeypatch.context() as patch:
        patch.setenv("CLEW_DATABASE_URL", postgres.url)
        file.write_bytes(whole[:-1])
        with pytest.raises(DamageError, match="cut short"):
            served.keeping.restore(file, **needs(planted))
        assert not served.exists()
        file.write_bytes(whole)
        patch.setenv("CLEW_KEY_FILE", str(planted.folder / "clew.key"))
        with cut_at("clew.service.purging.ordering.replay"):
            served.keeping.restore(file, **needs(planted))
        with pytest.raises(InputError, match="not finished"):
            other("machine").entities()
        served.keeping.restore(file, **needs(planted))
        with pytest.raises(InputError, match="empty database"):
            other("machine").keeping.restore(file, **needs(planted))

        assert (groups(served), served.verify()) == (expected, [])
        assert "Lindqvist" in "".join(in_postgres(postgres.url))
        assert not marked(in_postgres(postgres.url))
        assert places_with(served) == set()
        with psycopg.connect(postgres.url) as analyst:
            assert analyst.execute('SELECT count(*) FROM purpose_support."Person"').fetchall() == [(3,)]
        served.keeping.backup(file)
        before = contents(served)
    (back := other()).keeping.restore(file, **needs(served))
    assert contents(back) == before
    assert actions(back).count("restore") == 2
    assert back.audit.check() == []


def test_the_audit_log_moves_and_the_key_changes_for_every_machine(loaded, other, postgres, monkeypatch):
    loaded.keeping.rotate_key()
    before, old = contents(loaded), read_key(loaded.folder / "clew.key")
    monkeypatch.setenv("CLEW_DATABASE_URL", postgres.url)
    monkeypatch.setenv("CLEW_KEY_FILE", str(loaded.folder / "clew.key"))
    loaded.move()
    token = loaded.tokens.create("app", "steward")
    loaded.tokens.sign_in(token)

    def in_files(content):
        with psycopg.connect(postgres.url, autocommit=True) as server:
            server.execute("CHECKPOINT")
            query = "SELECT pg_read_binary_file(pg_relation_filepath(%s))"
            tables = ("clew.hub", "clew.key", "clew.entry")
            return any(content in server.execute(query, (table,)).fetchone()[0] for table in tables)

    query = "SELECT catalogue_key FROM hub UNION ALL SELECT min(wrapped::text)::bytea FROM key"
    wrapped = [key for (key,) in loaded.storage.catalogue.select(query)]
    assert all(map(in_files, wrapped))
    other("machine").keeping.rotate_key()
    assert not any(map(in_files, wrapped))
    for stale in (loaded.entities, lambda: loaded.set_purpose("late"), lambda: loaded.tokens.sign_in(token)):
        with pytest.raises(RotatedError):
            stale()
    loaded.close()
    assert contents(loaded) == before
    assert read_stamp(loaded.folder)[0].key_under(old) is None
    assert actions(loaded) == ["load", "rotation", "move", "token", "rotation"]
    assert loaded.verify() == []
    loaded.storage.catalogue.select("DELETE FROM audit WHERE number = 5 RETURNING 1")
    assert loaded.verify() == ["The audit log has lost what followed entry 4."]
    monkeypatch.setenv("CLEW_KEY", old.hex())
    with pytest.raises(InputError, match="does not open"):
        other("machine").offset()


def test_a_store_that_holds_the_old_history_is_replaced_only_when_asked(
    hub, plant, other, file, write, opensearch, monkeypatch
):
    url = f"opensearch+{opensearch.url}/{opensearch.name}?{urlencode({'ca_file': opensearch.ca_file})}"
    monkeypatch.setenv("CLEW_SEARCH_URL", url)
    plant(hub).keeping.backup(file)
    before = contents(hub)
    hub.ingest(write("more.csv", "id,name\n1,Edwina Marchetti\n"), type="Person")
    with pytest.raises(InputError, match="--replace-stores"):
        other().keeping.restore(file, **needs(hub))
    assert "marchetti" in "".join(in_search(url)).lower()
    (restored := other()).keeping.restore(file, **needs(hub), replace_stores=True)
    assert "marchetti" not in "".join(in_search(url)).lower()
    assert marked(in_search(url))
    assert (contents(restored), restored.verify()) == (before, [])
