"""Clues that come early, twice or in one instant, and lines that are no clues."""

import pytest

from tests.clues import clue, delete, send
from tests.hubs import CRM, counts, raw
from tests.service.test_clues import city, sender

TIES = [{"observedAt": "2024-03-01T09:30:00Z"}, {"position": 7}]


@pytest.mark.parametrize("order", [1, -1])
def test_a_delete_counts_though_its_source_does_not_exist_yet(hub, order):
    for line in [delete(position=5), clue(position=3)][::order]:
        assert counts(send(hub, line)) == {"accepted": 1}
        assert hub.verify() == []
    send(hub, clue("18"))
    assert (list(raw(hub)), hub.entities().height, hub.verify()) == (["crm:18"], 1, [])


def test_deletes_alone_make_no_source_and_fix_no_mapping(loaded, write):
    loaded.settle()
    names = [source.name for source in loaded.status().sources]
    early = [delete(source="shop", position=5), clue(source="shop", type="Nothing")]
    assert counts(send(loaded, *early)) == {"accepted": 1, "quarantined": 1}
    assert counts(send(loaded, *early)) == {"unchanged": 1, "quarantined": 1}
    assert (loaded.verify(), loaded.quarantine()["source"].to_list()) == ([], ["shop"])
    made = send(loaded, clue(source="shop", position=3, type="Organization"))
    assert (loaded.mapping("shop").type, "shop:17" in raw(loaded)) == ("Organization", False)
    loaded.undo(made.offset)
    assert [source.name for source in loaded.status().sources] == names
    assert counts(loaded.ingest(write("shop.csv", CRM), snapshot=True)) == {"accepted": 3}
    assert (loaded.mapping("shop").id, loaded.verify(), loaded.log().is_empty()) == ("id", [], False)


@pytest.mark.parametrize("tie", TIES)
@pytest.mark.parametrize("known", range(3))
def test_changes_in_one_instant_end_at_the_last(hub, tie, known):
    changes = [clue(city=town, **tie) for town in ("Leeds", "York", "Leeds")]
    if known:
        send(hub, *changes[:known])
    send(hub, *changes)
    assert city(hub) == "Leeds"
    for again in (changes, changes[:2], changes[1:2]):
        assert (counts(send(hub, *again)), city(hub)) == ({"unchanged": len(again)}, "Leeds")


@pytest.mark.parametrize("tie", TIES)
def test_a_change_back_in_the_same_instant_follows_what_is_new(hub, tie):
    assert counts(send(hub, clue(city="Leeds", **tie), clue(city="Leeds", **tie)))["unchanged"] == 1
    send(hub, delete(**tie), clue(city="Leeds", **tie))
    assert city(hub) == "Leeds"


def test_lines_that_are_no_clues_are_in_the_quarantine(hub, tmp_path):
    def texts(*source, **options):
        return hub.quarantine(*source, **options)["text"].to_list()

    first = send(hub, clue(), "{broken")
    assert hub.quarantine().select("source", "load", "line", "reason").rows() == [
        ("", first.offset, *first.quarantine[0])
    ]
    other = send(sender(hub), "[1]", "nonsense")
    assert (texts(), texts("crm")) == (["{broken", "[1]", "nonsense"], ["{broken"])
    assert hub.export_quarantine(tmp_path / "bad.csv") == 3
    send(hub, clue("18"))
    assert (texts(), len(texts(past=True))) == (["[1]", "nonsense"], 3)
    hub.undo(other.offset)
    assert (texts(), texts(past=True)) == ([], ["{broken"])
