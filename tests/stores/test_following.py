"""What every store promises, whatever its kind."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from clew.model.errors import DamageError, StorageError
from clew.model.filters import AllOf
from clew.model.visibility import View
from clew.stores import MovedError
from tests.stores.batches import Log, embedded, entity, gone

KINDS = ["relational", "search", "graph", "columnar"]
each_kind = pytest.mark.parametrize("kind", KINDS)


def history(city="Leeds", employer="acme"):
    log = Log()
    log.add(
        entity("a", "Zebulon Quixote", city=city, edges=[(0, "worksFor", "firms", employer)]),
        entity("b", "Bo"),
    )
    log.add(entity("c", "Cy", alias=["C", "See"], identifiers=[("badge", "7")]))
    log.add(gone("b"))
    return log.batches


def fill(store, batches):
    for batch in batches:
        store.apply(batch)
    return store


def files(folder, pattern="*"):
    return [path for path in folder.rglob(pattern) if path.is_file()]


@each_kind
def test_a_batch_moves_the_offset_once(stores, kind):
    store, batches = getattr(stores, kind), history()
    assert (store.name, store.offset()) == (kind, 0)
    digest = fill(store, batches).digest()
    assert (fill(store, batches).offset(), store.digest()) == (3, digest)


def test_a_batch_with_no_entities_still_moves_the_offset(stores):
    log = Log(stores)
    log.add()
    with stores.snapshot(1) as pinned:
        assert pinned.columnar.rows(AllOf()).is_empty()
    log.add(entity("a", "Ann"))
    log.add()
    with stores.snapshot(3) as pinned:
        assert pinned.columnar.select(AllOf(), 5, None).ids == ["a"]
    assert [store.offset() for store in stores] == [3] * 4


@each_kind
def test_a_batch_cannot_skip_another(stores, kind):
    with pytest.raises(MovedError):
        getattr(stores, kind).apply(history()[1])


@each_kind
def test_digests_depend_on_contents_and_not_on_keys_or_files(engine, tmp_path, kind):
    def digest(name, batches):
        with closing(engine(tmp_path / name, secret=name)) as stores:
            return fill(getattr(stores, kind), batches).digest()

    assert digest("one", history()) == digest("two", history()) != digest("other", history("York", "zenith"))


@each_kind
def test_clearing_is_seen_by_others_who_have_the_store_open(engine, stores, tmp_path, kind):
    store = fill(getattr(stores, kind), history())
    digest = store.digest()
    with closing(engine(tmp_path / "stores")) as others:
        other = getattr(others, kind)
        other.clear()
        assert store.offset() == 0
        fill(other, history())
    assert (store.offset(), store.digest()) == (3, digest)


def test_a_snapshot_does_not_see_later_batches(stores):
    log = Log(stores)
    log.add(entity("a", "Ann", edges=[(0, "worksFor", "firms", "1")]), *(entity(f"x{n}") for n in range(9)))
    with stores.snapshot(1) as pinned:
        assert pinned.pin()
        log.add(gone("a"))
        with stores.snapshot(2) as later:
            assert later.columnar.select(AllOf(), 1, None).total == 9
        assert pinned.relational.entities(["a"], None)["a"].live
        assert len(pinned.search.search("ann", None, View())) == 1
        assert len(pinned.graph.links_from(["a"], (), None)) == 1
        assert pinned.columnar.select(AllOf(), 1, None).total == 10


def test_a_store_at_another_offset_stops_only_those_who_read_it(stores):
    Log([stores.relational]).add(entity("a", "Ann"))
    with stores.snapshot(1) as pinned:
        assert pinned.relational.entities(["a"], None)["a"].name == "Ann"
        with pytest.raises(MovedError):
            pinned.search.search("ann", None, View())


def test_readers_in_threads_see_whole_offsets_while_one_writes(stores):
    def read():
        offset = 0
        while offset < 25:
            offset = stores.columnar.offset()
            try:
                with stores.snapshot(offset) as pinned:
                    assert pinned.columnar.select(AllOf(), 1, None).total == offset
                    assert len(pinned.search.search("anne", None, View())) == offset
            except MovedError:
                offset = 0

    log = Log(stores)
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        for number in range(25):
            log.add(entity(f"e{number}", "Ann"))
        assert [reader.result() for reader in readers] == [None, None]


class TestEmbeddedFiles:
    @pytest.fixture(autouse=True, params=[1, 10**6], ids=["blocks in files", "blocks inline"])
    def place_of_blocks(self, monkeypatch, request):
        monkeypatch.setattr("clew.stores.blocks.FILE_BYTES", request.param)

    def test_opening_and_reading_create_nothing(self, tmp_path):
        stores = embedded(tmp_path)
        with stores.snapshot(0) as pinned:
            assert len(pinned.search.search("ann", None, View())) == 0
            assert pinned.columnar.rows(AllOf()).columns == ["id", "type", "name"]
        assert list(tmp_path.iterdir()) == []

    def test_nothing_is_in_plaintext(self, tmp_path):
        with closing(embedded(tmp_path)) as stores:
            for store in stores:
                fill(store, history())
            stored = b"".join(path.read_bytes() for path in files(tmp_path)).lower()
        assert stored
        assert not any(text in stored for text in (b"zebulon", b"leeds", b"worksfor", b"par1"))

    @each_kind
    @pytest.mark.parametrize(
        "harm", [lambda data: b"", lambda data: data[::-1], lambda data: data[:-99] + bytes(99)]
    )
    def test_damage_is_reported_and_clearing_repairs_it(self, tmp_path, kind, harm):
        with closing(getattr(embedded(tmp_path), kind)) as store:
            digest = fill(store, history()).digest()
            store.close()
            for path in files(tmp_path):
                path.write_bytes(harm(path.read_bytes()))
            with pytest.raises(DamageError, match="run `clew rebuild`"):
                store.digest()
            store.clear()
            assert fill(store, history()).digest() == digest

    @each_kind
    def test_a_missing_file_means_offset_zero(self, tmp_path, kind):
        with closing(getattr(embedded(tmp_path), kind)) as store:
            digest = fill(store, history()).digest()
            files(tmp_path, "*.sqlite")[0].unlink()
            assert store.offset() == 0
            assert fill(store, history()).digest() == digest

    @pytest.mark.parametrize("kind", ["relational", "search", "columnar"])
    def test_a_missing_file_of_blocks_is_damage(self, tmp_path, monkeypatch, kind):
        monkeypatch.setattr("clew.stores.blocks.FILE_BYTES", 1)
        with closing(fill(getattr(embedded(tmp_path), kind), history())) as store:
            files(tmp_path, "*.blocks")[0].unlink()
            with pytest.raises(DamageError, match="missing"):
                store.digest()

    def test_a_view_keeps_the_files_that_later_batches_merge_away(self, tmp_path):
        with closing(embedded(tmp_path)) as stores:
            log = Log(stores)
            log.add(entity("a", "Ann"))
            with stores.snapshot(1) as pinned:
                assert pinned.pin()
                for name in ("Bo", "Cy", "Di"):
                    log.add(entity("a", name))
                assert pinned.relational.entities(["a"], None)["a"].name == "Ann"
                assert len(pinned.search.search("ann", None, View())) == 1

    def test_a_view_of_files_that_are_cleared_has_moved_and_is_not_damaged(self, tmp_path, monkeypatch):
        monkeypatch.setattr("clew.stores.blocks.FILE_BYTES", 1)
        with closing(fill(embedded(tmp_path).relational, history())) as store, store.reading(3) as reader:
            embedded(tmp_path).relational.clear()
            with pytest.raises(MovedError):
                reader.entities(["a"], None)

    def test_a_file_that_a_crash_left_goes_with_the_next_batch(self, tmp_path):
        with closing(fill(embedded(tmp_path).search, history()[:2])) as store:
            left = files(tmp_path, "*.sqlite")[0].with_name("0123.blocks.partial")
            left.touch()
            store.apply(history()[2])
            assert not left.exists()

    def test_a_write_that_the_disk_refuses_changes_nothing(self, tmp_path, monkeypatch):
        def full(descriptor):
            raise OSError(28, "No space left on device")

        with closing(fill(embedded(tmp_path).columnar, history()[:2])) as store:
            digest = store.digest()
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", full)
                patch.setattr("clew.stores.blocks.FILE_BYTES", 1)
                with pytest.raises(StorageError, match="No space"):
                    store.apply(history()[2])
            assert (store.offset(), store.digest()) == (2, digest)

    def test_writing_and_searching_do_not_import_pandas(self, tmp_path):
        program = (
            "import sys, pathlib; from tests.stores.batches import *\n"
            "log = Log(embedded(pathlib.Path(sys.argv[1])))\n"
            "for name in 'Ann', 'Zoë': log.add(entity('a', name, alias=['A', 'B'], phone='123456'))\n"
            "from clew.model.visibility import View\n"
            "with log.stores.snapshot(2) as s: print(len(s.search.search('zoe', None, View())))\n"
            "print('pandas' in sys.modules)"
        )
        printed = subprocess.check_output(
            [sys.executable, "-c", program, tmp_path], cwd=Path(__file__).parents[2]
        )
        assert printed.split() == [b"1", b"False"]

    def test_a_killed_writer_leaves_stores_that_catch_up(self, tmp_path):
        program = (
            "import sys, pathlib; from tests.stores.batches import *\n"
            "log = Log(embedded(pathlib.Path(sys.argv[1])))\n"
            "while True: log.add(entity(f'e{log.head}', 'Ann')); print(flush=True)"
        )
        command = [sys.executable, "-c", program, str(tmp_path / "killed")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as writer:
            assert [writer.stdout.readline() for _ in range(5)] == [b"\n"] * 5
            writer.send_signal(signal.SIGKILL)
        with closing(embedded(tmp_path / "killed")) as killed, closing(embedded(tmp_path / "whole")) as whole:
            assert min(store.offset() for store in killed) >= 5
            log = Log([*killed, *whole])
            for number in range(killed.relational.offset() + 1):
                log.add(entity(f"e{number}", "Ann"))
            assert [store.digest() for store in killed] == [store.digest() for store in whole]
