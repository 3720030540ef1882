"""Short ways to look at a hub as a reader for a purpose does."""

from clew.governance.access import Principal, Role
from clew.model.mapping import ConsentColumn
from tests.hubs import data, entity

ANNABEL, BERTRAM, CECILY = "annabel.okonkwo@example.com", "bertram.l@example.org", "cecily@example.net"
DMITRI = "dmitri.h@example.com"


def reader(hub, purpose="marketing"):
    return hub.acting_as(Principal("a reader", Role.READER, purpose))


def emails(hub, purpose="marketing"):
    """Those that the purpose sees, after checking that the relational and columnar stores agree on them."""
    found = data(reader(hub, purpose), "{ people(first: 100) { nodes { email } } }")["people"]["nodes"]
    shown = sorted(node["email"] for node in found if node["email"])
    rows = hub.entities("Person", purpose=purpose)
    assert shown == sorted(rows["email"].drop_nulls() if "email" in rows else [])
    return shown


def values(hub, name, purpose="marketing", arguments=""):
    """By property, every value that the purpose sees of an entity."""
    found = {}
    for value in entity(reader(hub, purpose), name, "values { property value }", arguments)["values"]:
        found.setdefault(value["property"], []).append(value["value"])
    return found


def statuses(hub, name):
    return [("grant" if own.granted else "withdrawal", own.status) for own in hub.consent.of(name).statements]


def with_consent(hub, source, **column):
    mapped = ConsentColumn(**{"column": "optin", "purpose": "marketing"} | column)
    hub.remap({source: hub.mapping(source).model_copy(update={"consent": (mapped,)})})
