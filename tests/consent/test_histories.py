"""Random histories, in which every kind of read agrees with a plain model of docs/consent.md."""

from dataclasses import dataclass

import pytest

from tests.consent.seeing import reader
from tests.histories import CITIES, NAMES, History
from tests.hubs import data, ids

PROPERTIES = frozenset({"name", "email", "city"})
PEOPLE = """people(first: 99) { nodes { id name email city
    values { property chosen edited records { source id } } } }"""


@dataclass
class Said:
    granted: bool
    properties: frozenset[str]
    records: set[str]
    through: str | None
    lapsed: bool = False
    people: frozenset[str] = frozenset()
    """Those whose records have gone with it. A record's id is the number of its person."""


class Model:
    def __init__(self):
        self.said, self.entities = [], {}

    def joined(self, record):
        entity = self.entities.get(record)
        return {other for other, own in self.entities.items() if own == entity}

    def enter(self, granted, record, properties, whole):
        self.said.append(
            Said(granted, properties or PROPERTIES, self.joined(record), None if whole else record)
        )

    def regroup(self, entities, loaded):
        for own in self.said:
            if own.granted:
                own.lapsed |= (
                    not own.through and len({entities[r] for r in own.records & entities.keys()}) > 1
                )
                continue
            gone = self.entities.keys() - entities.keys()
            for record in own.records & gone:
                own.records |= self.joined(record)
                own.people |= {person(other) for other in self.joined(record) & gone}
            own.records |= {record for record in loaded if person(record) in own.people}
        self.entities = entities

    def covered(self, record, basis):
        shown, joined = frozenset() if basis == "consent" else PROPERTIES, self.joined(record)
        for own in self.said:
            if not own.granted and own.records & joined:
                shown -= own.properties
            elif own.granted and record in own.records and not own.lapsed and own.through in {None, *joined}:
                shown |= own.properties
        return shown

    def shown(self, node, basis):
        """Takes the entity as the owner sees it."""

        def shows(name):
            values = [own for own in node["values"] if own["chosen"] and own["property"] == name]
            stating = {f"{r['source']}:{r['id']}" for own in values for r in own["records"]}
            every = {record for record, entity in self.entities.items() if entity == node["id"]}
            covered = {record for record in every if group(name) in self.covered(record, basis)}
            return bool(stating & covered) or every == covered

        named = shows("givenName") and shows("familyName")
        return {
            name: node[name] if (named if name == "name" else shows(name)) else None for name in PROPERTIES
        }


def person(record):
    return record.partition(":")[2]


def group(name):
    return "name" if name.endswith("Name") else name


def clues(hub):
    return hub.storage.changes.head().links.select("source", "id", "clue").rows()


def check(hub, model, basis):
    expected = {n["id"]: model.shown(n, basis) for n in data(hub, f"{{ {PEOPLE} }}")["people"]["nodes"]}
    lists = [f'{city}: people(where: {{city: {{eq: "{city}"}}}}) {{ nodes {{ id }} }}' for city in CITIES]
    words = [name.split()[1] for name in NAMES[:3]]
    searches = [f'{word}: search(text: "{word}@example.com") {{ nodes {{ id }} }}' for word in words]
    found = data(reader(hub), f"{{ {PEOPLE} {' '.join(lists + searches)} }}")
    for rows in (found["people"]["nodes"], reader(hub).entities().to_dicts()):
        assert {row["id"]: {name: row.get(name) for name in PROPERTIES} for row in rows} == expected
    listed = {name: {node["id"] for node in own["nodes"]} for name, own in found.items()}
    for city in CITIES:
        assert listed[city] == {id for id, own in expected.items() if own["city"] == city}
    for word in words:  # a search also finds an entity by a rival of the value that shows
        assert listed[word] >= {
            id for id, own in expected.items() if own["email"] == f"{word.lower()}@example.com"
        }
        assert listed[word] <= {id for id, own in expected.items() if own["email"]}
    return expected


@pytest.mark.parametrize("seed", [0])
def test_reads_show_what_the_rules_say(hub, seed):
    history, model, basis, seen = History(hub, seed, sources=("crm", "shop")), Model(), "consent", []
    draw = history.draw
    model.regroup(ids(hub), ())
    for _ in range(8):
        if model.entities and draw.random() < 0.5:
            record, granted, whole = (
                draw.choice(sorted(model.entities)),
                draw.random() < 0.7,
                draw.random() < 0.4,
            )
            properties = draw.choice([None, None, frozenset({"city"}), frozenset({"name", "email"})])
            enter = hub.consent.grant if granted else hub.consent.withdraw
            enter(model.entities[record] if whole else record, "marketing", properties=properties)
            model.enter(granted, record, properties, whole)
        held = set(clues(hub))
        history.step()
        model.regroup(ids(hub), {f"{source}:{id}" for source, id, _ in set(clues(hub)) - held})
        seen += check(hub, model, basis).values()
        hub.set_purpose("marketing", basis := "contract" if basis == "consent" else "consent")
    hub.retrain()
    hub.rebuild()
    model.regroup(ids(hub), ())
    check(hub, model, basis)
    assert {own["city"] is None for own in seen} == {True, False}
