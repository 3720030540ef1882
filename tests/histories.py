"""Random histories of a small hub: loads, deletes, edits, merges, splits and undos."""

import random
from contextlib import suppress

import polars as pl

from clew import Mapping
from clew.governance.access import Principal, Role
from clew.model.errors import InputError
from tests.hubs import ids

CITIES = ["Leeds", "York", "Hull"]
NAMES = [
    "Annabel Okonkwo",
    "Bertram Lindqvist",
    "Cecily Vandermolen",
    "Dmitri Halloran",
    "Esme Przybylski",
    "Fergus Nakamura",
    "Greta Abubakar",
    "Horace Quintanilla",
]
MAPPING = Mapping.from_yaml(
    "{type: Person, id: id, columns: {name: name, email: email, city: city}}", "The mapping"
)
LEEDS = {"city": {"eq": "Leeds"}}


def reader(hub, purpose="support"):
    return hub.acting_as(Principal("someone", Role.READER, purpose))


def load(hub, source, cities, **options):
    """`cities` has the city of each person, by their place in NAMES."""
    rows = [
        {"id": str(n), "name": NAMES[n], "email": f"{NAMES[n].split()[1].lower()}@example.com", "city": city}
        for n, city in cities.items()
    ]
    hub.ingest(pl.DataFrame(rows), source=source, mapping=MAPPING, **options)


class History:
    def __init__(self, hub, seed, sources=("crm", "shop", "watchlist")):
        self.hub, self.draw, self.sources = hub, random.Random(seed), sources
        hub.set_purpose("support", "contract")
        hub.restrict("watchlist", ["privacy"])
        self.settings = hub.offset()
        load(hub, sources[0], {n: self.draw.choice(CITIES) for n in range(5)})

    def step(self):
        hub, draw, records = self.hub, self.draw, sorted(ids(self.hub))
        act = draw.choice(["load", "load", "snapshot", "edit", "merge", "split", "undo"])
        with suppress(InputError):  # as when two records are one entity already
            if act in ("load", "snapshot") or len(records) < 2:
                people = {n: draw.choice(CITIES) for n in draw.sample(range(len(NAMES)), draw.randint(2, 6))}
                load(hub, draw.choice(self.sources), people, snapshot=act == "snapshot")
            elif act == "edit":
                hub.edit(draw.choice(records), {"city": draw.choice(CITIES)})
            elif act == "merge":
                hub.merge(*draw.sample(records, 2))
            elif act == "split":
                hub.split(draw.choice(records))
            elif offsets := [n for n in hub.log()["offset"] if n > self.settings]:
                hub.undo(draw.choice(sorted(offsets)[-3:]))


def listed(hub, where=None):
    """By id, the name and city of each person in the filtered list."""
    rows = hub.entities("Person", where).iter_rows(named=True)
    return {row["id"]: (row["name"], row.get("city")) for row in rows}


FIRMS = Mapping.from_yaml(
    "{type: Firm, id: id, columns: {name: name}, edges: [{type: partOf, column: parent, to: firms}]}", "firms"
)
STAFF = Mapping.from_yaml(
    "{type: Person, id: id, columns: {name: name, city: city},"
    " edges: [{type: worksFor, column: firm, to: firms}]}",
    "staff",
)
ACME = {"name": {"eq": "Acme"}}
AT_ACME = {"edges": {"type": "worksFor", "node": ACME}}
EDGE_FILTERS = [
    AT_ACME,
    {"not": {"edges": {"type": "worksFor", "direction": "OUT"}}},
    {"edges": {"direction": "OUT", "node": {"edges": {"type": "partOf", "direction": "OUT", "node": ACME}}}},
    {"edges": {"node": {"edges": {"direction": "IN", "node": LEEDS}}}, "city": {"ne": "Hull"}},
]


class Employment:
    """Firms come, go, merge and are renamed, and people move between them."""

    def __init__(self, hub, seed):
        self.hub, self.draw = hub, random.Random(seed)
        hub.set_purpose("support", "contract")
        hub.extend("types: {Firm: {extends: Organization, match: identifier}}")
        self.firms(dict.fromkeys("abc", "Borealis"))
        self.staff({n: "abcd"[n % 4] for n in range(len(NAMES))})

    def firms(self, names, **options):
        rows = [{"id": id, "name": name, "parent": self.draw.choice("abcd")} for id, name in names.items()]
        self.hub.ingest(pl.DataFrame(rows), source="firms", mapping=FIRMS, **options)

    def staff(self, firms):
        rows = [
            {"id": str(n), "name": NAMES[n], "city": self.draw.choice(CITIES), "firm": firm}
            for n, firm in firms.items()
        ]
        self.hub.ingest(pl.DataFrame(rows), source="staff", mapping=STAFF)

    def step(self):
        draw, firms = self.draw, sorted(name for name in ids(self.hub) if name.startswith("firms:"))
        act = draw.choice(["firms", "firms", "snapshot", "staff", "merge", "split"])
        with suppress(InputError):
            if act in ("firms", "snapshot") or len(firms) < 2:
                names = {id: draw.choice(["Acme", "Borealis"]) for id in draw.sample("abcd", 3)}
                self.firms(names, snapshot=act == "snapshot")
            elif act == "staff":
                self.staff({n: draw.choice("abcd") for n in draw.sample(range(len(NAMES)), 2)})
            elif act == "merge":
                self.hub.merge(*draw.sample(firms, 2))
            else:
                self.hub.split(draw.choice(firms))
