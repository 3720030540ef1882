"""A backup of a hub in use, and its restore, which forgets what the hub has forgotten since."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from clew.governance.access import TOKEN_ROLES, Principal
from clew.hub import log
from clew.hub.catalogue import copying, embedded
from clew.hub.stamp import read_key
from clew.model.errors import DamageError, ForbiddenError, InputError, UnauthenticatedError
from clew.service.keeping import archives, restoring
from clew.service.lineage.recipients import recipients_of
from tests.erasure.places import CRM, MARKER, STORES, places_with
from tests.hubs import clew, counts, entity, groups, ids
from tests.keeping.keeping import actions, contents, cut_at, killed_at, needs


@pytest.fixture
def in_files(monkeypatch):
    monkeypatch.setattr(log, "FILE_BYTES", 0)
    monkeypatch.setattr(embedded, "_ROW_BYTES", 2000)


def test_a_restore_has_the_same_ids_history_tokens_and_mappings(in_files, planted, other, file):
    token, cursor = planted.tokens.create("app", "steward"), planted.changes().cursor
    (planted.folder / "clew.toml").write_text("# hunter2\n")
    planted.keeping.backup(file)
    master_key = read_key(planted.folder / "clew.key")
    with archives.opened(file, [master_key]) as archive:
        inside = b"".join(item.content for item in archive.items)
    for secret in (master_key, master_key.hex().encode(), b"hunter2"):
        assert secret not in inside + file.read_bytes()
    assert MARKER.encode() not in file.read_bytes().lower()
    assert file.stat().st_mode & 0o077 == 0

    (restored := other()).keeping.restore(file, **needs(planted))
    assert contents(restored) == contents(planted)
    assert restored.tokens.sign_in(token).principal.name == "app"
    assert restored.mapping_files.path("crm").read_text() == planted.mapping_files.path("crm").read_text()
    assert actions(restored) == [*actions(planted)[:-1], "rebuild", "restore"]
    assert restored.verify() == []
    with pytest.raises(InputError, match="before a restore"):
        restored.changes(after=cursor)


def test_a_restore_from_before_a_purge_holds_nothing_of_the_person(planted, other, file, write):
    token = planted.tokens.create("app", "steward")
    planted.keeping.backup(file)
    (before := other("before")).keeping.restore(file, **needs(planted))
    assert places_with(before) >= {"journal", "changes", "quarantine", *STORES}

    purge = planted.erasure.purge("crm:zxqwv1")
    planted.tokens.revoke("app")
    restored = other()
    assert restored.keeping.restore(file, **needs(planted)).purges == 1
    assert places_with(restored) == set()
    assert MARKER not in repr(restored.audit.entries()).lower()
    assert groups(restored) == groups(planted)
    assert restored.erasure.is_genuine(purge.receipt)
    assert counts(restored.ingest(write("crm.csv", CRM))) == {"unchanged": 2, "suppressed": 1}
    with pytest.raises(UnauthenticatedError, match="revoked"):
        restored.tokens.sign_in(token)
    assert restored.verify() == []

    restored.erasure.purge("crm:c2")  # its own ledger serves for the old backup too
    assert other("third").keeping.restore(file, **needs(restored)).purges == 2


def test_a_restore_knows_who_read_what(loaded, other, file):
    entity(loaded.tokens.sign_in(loaded.tokens.create("app", "steward")), "crm:1", "name")
    id = ids(loaded)["crm:1"]
    loaded.keeping.backup(file)
    (restored := other()).keeping.restore(file, **needs(loaded))
    assert "app" in {recipient.name for recipient in recipients_of(restored.storage, [id])}


def test_it_refuses_without_the_key_or_the_whole_ledger(loaded, other, file, tmp_path, write):
    stranger, restored, given = other("stranger"), other(), needs(loaded)
    stranger.tokens.create("app", "steward")
    stranger.keeping.backup(tmp_path / "stranger.backup")
    for name in "abc":
        loaded.tokens.create(name, "steward")
    loaded.tokens.revoke("a")
    shutil.copytree(given["ledger"], tmp_path / "stale")
    loaded.keeping.backup(file)
    loaded.erasure.purge("crm:2")
    loaded.tokens.revoke("b")

    def refused(match, error=InputError, **changes):
        with pytest.raises(error, match=match):
            restored.keeping.restore(file, **given | changes)
        assert not restored.folder.exists()

    refused("needs the master key", key_file=None)
    refused("made under the master key", key_file=stranger.folder / "clew.key")
    for wrong in (None, tmp_path, tmp_path / "stale", stranger.folder / "ledger"):
        refused("is not the ledger", ledger=wrong)
    earlier, purge, _ = sorted(given["ledger"].glob("*/*.sealed"))
    for path in (earlier, purge):
        path.rename(aside := tmp_path / "aside")
        refused("has lost 1 of its files")
        aside.rename(path)
    purge.write_bytes(purge.read_bytes()[:-1])
    refused("is damaged", DamageError, without_ledger=True)
    purge.unlink()
    assert loaded.keeping.backup(tmp_path / "later.backup").unledgered == 1

    assert restored.keeping.restore(file, **given, without_ledger=True).waived
    assert ["crm:2"] in groups(restored)
    assert [token.state for token in restored.tokens.list()] == ["revoked", "revoked", "valid"]
    assert "without the ledger" in restored.audit.entries()[0].detail
    restored.keeping.backup(file)
    assert not other("third").keeping.restore(file, **needs(restored)).waived


def test_a_changed_or_cut_file_is_refused_and_leaves_no_hub(in_files, loaded, other, file):
    loaded.keeping.backup(file)
    whole, chance, restored = file.read_bytes(), random.Random(1), other()
    spoilt = [b"", whole + b"\0", whole[:-1], whole[:-40]]
    for at in [*range(0, 100, 7), *chance.sample(range(len(whole)), 12)]:
        spoilt += [whole[:at], whole[:at] + bytes([whole[at] ^ chance.randrange(1, 256)]) + whole[at + 1 :]]
    for content in spoilt:
        file.write_bytes(content)
        with pytest.raises((DamageError, InputError), match=r"hub\.backup"):
            restored.keeping.restore(file, **needs(loaded))
        assert {path.name for path in restored.folder.glob("*")} <= {"clew.key", "locks"}
    file.write_bytes(archives.MAGIC + b"\x01" + whole[len(archives.MAGIC) + 1 :])
    with pytest.raises(InputError, match="Upgrade Clew"):
        restored.keeping.restore(file, **needs(loaded))


def test_neither_command_overwrites_anything_but_an_earlier_backup(in_files, loaded, other, file):
    for _ in range(2):
        loaded.keeping.backup(file)
    with pytest.raises(InputError, match="is no backup"):
        loaded.keeping.backup(loaded.folder / "clew.key")
    with pytest.raises(InputError, match=r"a hub for .* already"):
        loaded.keeping.restore(file)
    (other().folder / "journal").mkdir(parents=True)
    with pytest.raises(InputError, match="empty folder"):
        other().keeping.restore(file, **needs(loaded))

    good = file.read_bytes()
    next((loaded.folder / "journal").glob("*.seg")).write_bytes(b"rot")
    with pytest.raises(DamageError):
        loaded.keeping.backup(file)
    assert file.read_bytes() == good
    assert list(file.parent.glob("*.partial")) == []


def test_loads_and_a_purge_go_on_during_a_backup(planted, other, file, write, monkeypatch):
    items, attempts = copying.items, []

    def disturbed(*arguments):
        attempts.append(todo := {} if attempts else {"audit": load, "segment": purge})
        for item in items(*arguments):
            yield item
            if work := todo.pop(item.kind, None):
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(work).result()

    def load():
        other("hub").ingest(write("more.csv", "id,name\n1,Edwina Marchetti\n"), type="Person")

    def purge():
        other("hub").erasure.purge("crm:zxqwv1")

    monkeypatch.setattr(copying, "items", disturbed)
    planted.keeping.backup(file)
    assert len(attempts) == 2
    restored = other()
    assert restored.keeping.restore(file, **needs(planted)).purges == 0
    assert contents(restored) == contents(planted)
    assert places_with(restored) == set()


def test_a_restore_that_is_killed_serves_nothing_until_it_is_run_again(planted, other, file):
    planted.keeping.backup(file)
    planted.keeping.backup(second := file.with_name("second.backup"))
    planted.erasure.purge("crm:zxqwv1")
    restored, given = other(), needs(planted)
    command = "restore", file, "--hub", restored.folder, "--key-file", given["key_file"]
    command += "--ledger", given["ledger"]

    def shut():
        for attempt in (restored.entities, lambda: restored.set_purpose("support")):
            with pytest.raises(InputError, match="not finished"):
                attempt()

    killed_at("clew.service.keeping.unpacking.write_stamp", *command)
    with pytest.raises(InputError, match="not finished"):
        restored.create()
    killed_at("clew.service.purging.ordering.replay", *command)
    shut()
    with pytest.raises(InputError, match="another backup"):
        restored.keeping.restore(second, **given)
    for step in ("resolving.follow_purges", "refresh_views", "Deed"):
        with cut_at(f"{restoring.__name__}.{step}"):
            restored.keeping.restore(file, **given)
        shut()
    done = clew(*command)
    assert (done.returncode, done.stdout[:16]) == (0, "Restored backup "), done.stderr
    assert places_with(restored) == set()
    assert restored.verify() == []


def test_streams_come_back_paused_and_go_on_from_where_the_backup_had_them(loaded, other, file, monkeypatch):
    monkeypatch.setenv("CLEW_WEBHOOK_HOSTS", "127.0.0.1:9")  # nothing delivers
    loaded.set_purpose("support", "contract")
    loaded.streams.create("hook", purpose="support", webhook="http://127.0.0.1:9/")
    loaded.keeping.backup(file)
    [gone] = loaded.erasure.purge("crm:2").receipt.statement.entities
    restored = other()
    assert restored.keeping.restore(file, **needs(loaded)).streams == ("hook",)
    status = restored.streams.status("hook")
    assert (status.state, status.error) == ("paused", None)
    assert [(e.kind.name, e.id) for e in restored.changes(after=status.cursor).events] == [("ERASED", gone)]


@pytest.mark.parametrize("role", TOKEN_ROLES)
def test_no_token_may_back_up_restore_or_change_the_key(hub, role, file):
    keeping = hub.acting_as(Principal("someone", role, "support")).keeping
    for operation in (keeping.backup, keeping.restore, keeping.rotate_key):
        with pytest.raises(ForbiddenError):
            operation(file)
