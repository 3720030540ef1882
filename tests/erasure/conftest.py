import pytest

from clew import Mapping
from clew.hub import resolver
from tests.erasure.places import BILLING, CRM, MAPPING


@pytest.fixture
def plant(write, monkeypatch):
    """Zelda has two records, a quarantined line, an edit, an earlier version and a place in the index."""
    monkeypatch.setattr(resolver, "SAVED_RECORDS", 1)

    def planted(hub):
        hub.set_purpose("support", "contract")
        hub.ingest(
            write("crm.csv", CRM.replace("zxqwv note", "old zxqwv")), mapping=Mapping.from_yaml(MAPPING, "")
        )
        hub.ingest(write("crm.csv", CRM), write("billing.csv", BILLING))
        hub.edit("crm:zxqwv1", {"occupation": "Zxqwv keeper"}, why="Zelda Zxqwvsson rang")
        hub.explain("crm:zxqwv1")
        return hub

    return planted


@pytest.fixture
def planted(hub, plant):
    return plant(hub)
