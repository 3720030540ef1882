"""Consent through purges, backups, rebuilds, long loads and the servers."""

import threading

import pytest

from benchmarks.deployment import NEEDED, configure, urls_of
from clew import Hub
from clew.governance.access import Principal, Role
from clew.model.errors import NotFoundError, StorageError, WouldWaitError
from tests.consent.seeing import ANNABEL, BERTRAM, CECILY, DMITRI, emails, reader, statuses
from tests.erasure.conftest import plant, planted  # noqa: F401
from tests.erasure.places import MARKER, places_with
from tests.hubs import BILLING, CRM, data, ids
from tests.keeping.keeping import needs


def test_a_purge_leaves_nothing_of_consent_that_names_the_person(planted):  # noqa: F811
    planted.consent.grant("crm:zxqwv1", "marketing", evidence="Signed by Zelda Zxqwvsson", expires="1y")
    planted.consent.withdraw("billing:b1", "support", evidence="zxqwv call")
    planted.consent.grant("crm:c2", "marketing", evidence="Passed on by zelda.zxqwvsson@example.com")
    planted.erasure.purge("crm:zxqwv1")
    assert places_with(planted) == set()
    assert not any(
        MARKER.encode() in item.model_dump_json().encode() for item in planted.storage.ledger.items()
    )
    assert emails(planted) == [BERTRAM]
    assert planted.verify() == []


def test_a_purged_record_takes_its_grant_with_it_and_leaves_its_withdrawal(loaded):
    loaded.set_purpose("support", "contract")
    loaded.consent.grant("crm:1", "marketing")
    loaded.consent.withdraw("crm:1", "support")
    loaded.erasure.purge(records=["crm:1"], wait=False)
    assert ANNABEL not in emails(loaded, "support")
    loaded.erasure.resume()
    assert (emails(loaded), ANNABEL in emails(loaded, "support")) == ([], False)


def test_a_restore_repeats_later_withdrawals(loaded, tmp_path):
    loaded.set_purpose("support", "contract")
    for name in ("crm:1", "crm:2"):
        loaded.consent.grant(name, "marketing")
    loaded.consent.withdraw("crm:3", "support")
    loaded.keeping.backup(tmp_path / "hub.backup")
    loaded.consent.withdraw("crm:1", "marketing")
    loaded.consent.withdraw("crm:2", "support", properties=["email"])
    with Hub(tmp_path / "restored") as restored:
        restored.keeping.restore(tmp_path / "hub.backup", **needs(loaded))
        assert (emails(restored), emails(restored, "support")) == ([BERTRAM], [ANNABEL, DMITRI])
        assert statuses(restored, "crm:3") == [("withdrawal", "in force")]
        restored.consent.grant("crm:1", "marketing")
        restored.rebuild()
        assert emails(restored) == [ANNABEL, BERTRAM]
        assert restored.verify() == []


def test_a_withdrawal_holds_though_the_ledger_is_out_of_reach(loaded):
    loaded.consent.grant("crm:1", "marketing")
    (loaded.folder / "ledger").touch()
    with pytest.raises(StorageError, match="The withdrawal holds"):
        loaded.consent.withdraw("crm:1", "marketing")
    assert emails(loaded) == []


def test_a_withdrawal_waits_for_no_resolver_and_its_purpose_does(loaded, monkeypatch):
    loaded.consent.grant("crm:1", "marketing")
    monkeypatch.setattr(loaded.storage.resolver, "is_little_behind", lambda state: False)
    seen = []
    reading = threading.Thread(
        target=lambda: seen.append(data(reader(loaded), "{ people { nodes { email } } }"))
    )
    with Hub(loaded.folder) as other, other.storage.changes.draft():
        loaded.consent.withdraw("crm:1", "marketing")
        assert data(loaded, "{ people { totalCount } }")["people"]["totalCount"] == 4
        with pytest.raises(WouldWaitError):
            reader(loaded).read(lambda planner: None, wait=False)
        reading.start()
        reading.join(0.3)
        assert seen == []
    reading.join()
    assert [node["email"] for node in seen[0]["people"]["nodes"]] == [None] * 4


def test_an_officer_learns_nothing_of_a_restricted_source(hub, write):
    hub.restrict("billing", [])
    hub.ingest(write("crm.csv", CRM), write("billing.csv", BILLING))
    hub.consent.withdraw("billing:b1", "research", evidence="From billing")
    officer = hub.acting_as(Principal("an officer", Role.PRIVACY))
    officer.consent.grant(ids(hub)["crm:1"], "marketing")
    assert "billing" not in repr((officer.consent.of("crm:1"), officer.audit.entries())).lower()
    assert "consent" in [entry.action for entry in officer.audit.entries()]
    for name in ("billing:b1", "billing:b2", ids(hub)["billing:b2"]):
        with pytest.raises(NotFoundError, match="no live"):
            officer.consent.withdraw(name, "marketing")


def test_the_servers_go_by_consent_too(hub, write, postgres, rabbitmq, opensearch, neo4j, s3):
    configure(
        hub.folder, urls_of(dict(zip(NEEDED, (postgres, rabbitmq, opensearch, neo4j, s3), strict=True)))
    )
    header, *rows = CRM.splitlines()
    managed = [f"{header},boss", *(f"{row},{boss}" for row, boss in zip(rows, ("2", "3", ""), strict=True))]
    hub.ingest(write("crm.csv", "\n".join(managed)), write("billing.csv", BILLING))
    edge = {"type": "reportsTo", "column": "boss", "to": "crm"}
    hub.remap({"crm": type(mapping := hub.mapping("crm"))(**mapping.model_dump() | {"edges": [edge]})})
    for name in ("crm:1", "crm:2", "crm:3"):
        hub.consent.grant(name, "marketing")
    asked = """{
        search(text: "cecily") { totalCount }
        people(where: { edges: { direction: OUT } }) { totalCount }
        entity(source: "crm", sourceId: "1") { neighbours(direction: OUT, depth: 5) { totalCount } }
    }"""

    def counts():
        search, people, entity = data(reader(hub), asked).values()
        return search["totalCount"], people["totalCount"], entity["neighbours"]["totalCount"]

    assert (emails(hub), counts()) == ([ANNABEL, BERTRAM, CECILY], (1, 2, 2))
    hub.consent.withdraw("crm:3", "marketing")
    assert (emails(hub), counts()) == ([ANNABEL, BERTRAM], (0, 1, 1))
    assert hub.verify() == []
