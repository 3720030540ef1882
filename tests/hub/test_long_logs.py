"""What is kept to make long logs quick gives just what reading them from the start would."""

import random
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from clew import Hub
from clew.hub import log, rows
from clew.hub.entries import Counts, Load, Part, Undo
from clew.hub.log import Logged
from clew.hub.outline import Outline
from clew.hub.state import JournalState
from clew.model.clues import ORIGIN
from clew.model.mapping import Mapping

NOW = datetime(2020, 1, 1, tzinfo=UTC)
ORDERS = Mapping(type="Transaction", id="id", identifiers={"number": "number"})


def made_up_entries(chance, count):
    """Loads of up to three parts, and undos of any earlier entry."""
    for offset in range(1, count + 1):
        parts = tuple(
            Part(
                source=chance.choice("abc"),
                file=None,
                sheet=str(sheet),
                columns=tuple(chance.sample("stuvwxyz", 2)),
                position=offset,
                counts=Counts(accepted=chance.randrange(9), deleted=chance.randrange(3)),
                clues=(),
                confirmed=(),
                quarantine=(),
            )
            for sheet in range(chance.randint(1, 3))
        )
        if offset > 1 and chance.random() < 0.4:
            yield Logged(offset, NOW, Undo(who="owner", offset=chance.randrange(1, offset)))
        else:
            yield Logged(offset, NOW, Load(who="owner", parts=parts, mappings={}))


def scanned(entries):
    """Every part, and those that stand, by their offsets and sheets."""
    undone = set()
    for logged in reversed(entries):
        if isinstance(logged.entry, Undo) and logged.offset not in undone:
            undone.add(logged.entry.offset)
    loads = (logged for logged in entries if isinstance(logged.entry, Load))
    parts = {(logged.offset, part.sheet): part for logged in loads for part in logged.entry.parts}
    return parts, [place for place in parts if place[0] not in undone]


def places(parts):
    return [(part.offset, part.entry.sheet) for part in parts]


@pytest.mark.parametrize("seed", range(5))
def test_the_outline_agrees_with_a_scan_between_any_two_offsets(seed):
    entries = list(made_up_entries(random.Random(seed), 25))
    whole, grown, earlier = Outline().extended(entries), Outline(), []
    for offset in range(len(entries) + 1):
        grown = grown.extended(entries[:offset][-1:])
        assert whole.until(offset) == grown

        state, (parts, standing) = JournalState(entries[:offset], grown, None), scanned(entries[:offset])
        for source in "abc":
            assert places(state.sources.get(source, ())) == [p for p in standing if parts[p].source == source]
            columns = (name for part in parts.values() if part.source == source for name in part.columns)
            assert state.columns(source) == list(dict.fromkeys(columns))

        for before, stood in earlier:
            flipped, turnover = set(standing) ^ set(stood), Counter()
            for place in flipped:
                turnover[parts[place].source] += parts[place].counts.turnover
            assert sorted(places(state.parts_since(before))) == sorted(flipped)
            assert state.turnover_since(before) == turnover
        earlier.append((state, standing))


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """Two handles on one hub, which took turns to join, part, delete and bring back a few orders."""
    folder, chance = tmp_path_factory.mktemp("long") / "hub", random.Random(0)
    with pytest.MonkeyPatch.context() as patch, Hub(folder) as one, Hub(folder) as other:
        patch.setattr(rows, "_JOINED_ROWS", 5)
        for step in range(18):
            hub = chance.choice([one, other])
            if step % 4 == 3:
                hub.undo(hub.log().filter(~pl.col("undone"))["offset"][-chance.randint(1, 2)])
                continue
            ids = chance.sample("abcdefgh", 4)
            orders = pl.DataFrame({"id": ids, "number": chance.choices("123", k=len(ids))})
            hub.ingest(orders, source="shop", mapping=ORDERS, snapshot=step % 5 == 4, wait="entities")
        yield one, other


def test_some_ids_clues_are_those_of_the_whole_source_at_any_offset(worked):
    for hub in worked:
        latest = hub.storage.journal.state()
        for offset in range(len(latest.entries), 0, -1):
            state = latest.at(offset)
            for ids in (["a"], ["c", "h", "unknown"]):
                some, whole = state.clues("shop", pl.Series(ids)), state.clues("shop")
                wanted = whole.filter(pl.col("id").is_in(ids))
                assert some.select("clue", "stands").rows() == wanted.select("clue", "stands").rows()


def test_look_ups_in_the_change_log_agree_with_replaying_it(worked):
    changes, versions, held = worked[0].storage.changes, {}, {}
    for batch in changes.batches(0, len(changes.entries())):
        records = batch.changes.records
        for row, version in enumerate(batch.changes.entities.iter_rows(named=True)):
            versions[version["id"]] = version
            held[version["id"]] = records.filter(entity=row).select(ORIGIN.names()).rows()
    assert {version["live"] for version in versions.values()} == {True, False}

    def found(head):
        links = head.links.rows_by_key("entity")
        return {
            entity: (version, [link[:3] for link in links.get(entity, [])])
            for entity, version in head.known.select("id", "version").iter_rows()
        }

    def replayed(ids):
        return {entity: (versions[entity]["version"], held[entity]) for entity in ids}

    founders = {entity: tuple(own[f"founder_{name}"] for name in ORIGIN) for entity, own in versions.items()}
    for changes in (hub.storage.changes for hub in worked):
        assert found(changes.head()) == replayed(versions)
        for entity in versions:
            assert found(changes.head_of(entity)) == replayed([entity])
        for origin in {*founders.values(), *(origin for own in held.values() for origin in own)}:
            near = [entity for entity in versions if origin == founders[entity] or origin in held[entity]]
            assert found(changes.head_near(pl.DataFrame([origin], ORIGIN, orient="row"))) == replayed(near)


def test_a_commit_that_is_kept_at_hand_reads_as_it_does_from_the_disk(loaded):
    loaded.edit("crm:1", {"city": "York"})
    changes = loaded.storage.changes
    assert changes.at_hand
    with Hub(loaded.folder) as other:
        for segment in changes.at_hand:
            [spoilt], [stored] = changes.frames((segment,)), other.storage.changes.frames((segment,))
            spoilt.drop_in_place(spoilt.columns[0])
            [kept] = changes.frames((segment,))
            assert (kept.schema, kept.rows()) == (stored.schema, stored.rows())


def test_one_commit_can_hold_small_segments_and_files(hub, monkeypatch):
    monkeypatch.setattr(log, "FILE_BYTES", 500)
    ids = ["", *map(str, range(200))]
    hub.ingest(pl.DataFrame({"id": ids, "number": ids}), source="shop", mapping=ORDERS)
    assert len(list((hub.folder / "journal").iterdir())) == 1
    with Hub(hub.folder) as other:
        assert (other.records().height, other.quarantine().height) == (200, 1)
        assert other.verify() == []


def test_a_growing_frame_keeps_its_order_and_leaves_earlier_views_alone(monkeypatch):
    monkeypatch.setattr(rows, "_JOINED_ROWS", 5)
    growing, views, count = rows.GrowingFrame(pl.DataFrame(schema={"n": pl.Int64})), [], 0
    for size in (1, 0, 3, 2, 9, 1, 1):
        growing.add(pl.DataFrame({"n": np.arange(count, count := count + size)}))
        views.append((growing.whole, count))
    for view, height in views:
        assert view["n"].to_list() == list(range(height))
