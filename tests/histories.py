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
