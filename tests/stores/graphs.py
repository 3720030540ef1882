"""Graph stores on Neo4j for tests, and random histories to fill them with."""

import os
from contextlib import closing, contextmanager
from dataclasses import replace

from clew.stores import Owner, on_server
from tests.stores.batches import entity, gone

TYPES = ("partOf", "reportsTo", "relatedTo")
IDS = [f"e{n}" for n in range(25)]


def graph_at(url, hub="tests"):
    return closing(on_server("graph", url, Owner(hub, lambda name: bytes(32))))


@contextmanager
def on_neo4j(request, stores):
    """Those stores, with the graph at TEST_GRAPH_URL or else on the tests' own server."""
    given = os.environ.get("TEST_GRAPH_URL")
    with graph_at(given or request.getfixturevalue("neo4j").url) as graph:
        try:
            yield replace(stores, graph=graph)
        finally:
            if given:
                graph.clear()


def random_batches(draw, count):
    """Entities come and go, change type and swap records. Keys are shared, hidden or missing."""
    holders = {}
    for number in range(count):
        ids = draw.sample(IDS, 8) if number else IDS
        free = [f"{source}:{id}" for source in ("crm", "watch") for id in IDS]
        free = [origin for origin in free if holders.get(origin, ids[0]) in ids]
        draw.shuffle(free)
        holders = {origin: id for origin, id in holders.items() if id not in ids}
        batch = []
        for id in ids:
            records = sorted(free.pop() for _ in range(min(len(free), draw.choice([1, 2, 2]))))
            if not records or (number and draw.random() < 0.2):
                batch.append(gone(id) if number else entity(id, records=[f"shop:{id}"]))
                continue
            holders |= dict.fromkeys(records, id)
            batch.append(_random_entity(draw, id, records))
        yield batch


def _random_entity(draw, id, records):
    edges = [
        (
            draw.randrange(len(records)),
            draw.choice(TYPES),
            draw.choice(("crm", "crm", "watch", "vat")),
            far,
            *draw.choice([(), (), ('{"role":"cook"}', "2020", "2021-03")]),
        )
        for far in draw.choices(IDS, k=draw.randrange(5))
    ]
    return entity(
        id,
        id.upper(),
        type=draw.choice(["Person", "Person", "Person", "Organization"]),
        records=records,
        life=int(draw.random() < 0.1),
        edges=edges,
        identifiers=[(draw.choice(["vat", "vat", "crm"]), draw.choice(IDS[:12]))],
    )
