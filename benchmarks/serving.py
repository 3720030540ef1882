"""GraphQL over HTTP, with a reader's token: look-ups beside a bare server, queries and subscriptions."""

import asyncio
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import uvloop
from websockets.asyncio.client import ClientConnection

from benchmarks.clients import Caller, served
from benchmarks.datasets import Dataset
from benchmarks.processes import CommandError, clew, isolated, python
from benchmarks.tables import Table
from clew import Hub
from clew.model.mapping import Edge, Mapping

CONNECTIONS = 16
STAFF = 20  # of each company
SUBSIDIARIES = 4
WARM_UP = 10
LOOK_UPS_PER_SAMPLE = 30
BY_ID = """query ($id: ID) {
    entity(id: $id) { id type name version ... on Person { givenName familyName birthDate email phone } }
}"""
SEARCH = "query ($text: String!) { search(text: $text, first: 10) { totalCount nodes { id name } } }"
UPWARDS = """query ($id: ID) { entity(id: $id) {
    edges(direction: OUT) { node { name edges(direction: OUT) { node { id name } } } }
} }"""
AROUND = "query ($id: ID) { entity(id: $id) { edges { node { name edges { node { id name } } } } } }"
COUNT = 'query ($by: String!) { aggregate(type: "Person", groupBy: [$by], first: 100) { keys count } }'
MIXED = """query ($text: String!, $born: String!) {
    aggregate(type: "Person", groupBy: ["city"], first: 10, where: {
        search: $text, birthDate: { gte: $born },
        edges: { type: "worksFor", node: { name: { contains: "7" } } }
    }) { keys count }
}"""
SORTED = """query ($born: String!) {
    people(where: { birthDate: { gte: $born } }, orderBy: [{ key: familyName }]) {
        totalCount nodes { id name }
    }
}"""
CHANGES = """subscription ($after: String, $city: String!) {
    personChanges(after: $after, where: { city: { ne: $city } }) { kind cursor entity { id name email } }
}"""


@dataclass(frozen=True)
class Prepared:
    """A hub in which the CRM's people work for companies, which are parts of others."""

    folder: Path
    reader: str
    loader: str
    ids: list[str]
    employees: list[str]
    names: list[str]


def time_serving(
    data: Dataset, folder: Path, samples: int, runs: int, subscribers: int, seed: int
) -> Iterator[Table]:
    """Makes a hub in the folder, on whichever engines are set there."""
    start = time.perf_counter()
    hub = isolated(_prepare, data, folder, seed)
    yield Table(
        "Loading", ["Step", "Seconds"], [["Three loads, with edges", f"{time.perf_counter() - start:.0f}"]]
    )
    serve = clew("serve", "--hub", hub.folder, "--port", "0")
    draw = random.Random(seed)
    with served(serve) as port, served(python("-m", "benchmarks.bare_server")) as bare:
        reader = Caller(port, hub.reader)
        yield uvloop.run(_look_ups(reader, Caller(bare, hub.reader), hub, samples, runs, draw))
        yield uvloop.run(_queries(reader, hub, samples, draw))
        yield uvloop.run(_changes(reader, Caller(port, hub.loader), hub, samples // 5 + 1, subscribers))
        with served([*serve, "--workers", "2"]) as two:
            yield uvloop.run(_workers([reader, Caller(two, hub.reader)], hub, samples, draw))


def _prepare(data: Dataset, folder: Path, seed: int) -> Prepared:
    crm = pl.read_csv(data.folder / "crm.csv", infer_schema=False)
    numbers = pl.int_range(max(crm.height // STAFF, 2), eager=True)
    companies = pl.select(id=numbers, name=pl.format("Works {}", numbers), parent=numbers // SUBSIDIARIES)
    employers = np.random.default_rng(seed).integers(len(numbers), size=crm.height)
    crm = crm.with_columns(employer_id=employers)
    with Hub(folder) as hub:
        hub.extend("types: {Company: {extends: Organization, match: identifier}}")
        part_of = Edge(type="partOf", column="parent", to="companies")
        mapping = Mapping.from_data({"type": "Company", "id": "id", "columns": {"name": "name"}}, "")
        hub.ingest(companies, source="companies", mapping=mapping.model_copy(update={"edges": (part_of,)}))
        inferred = hub.ingest(crm.drop("employer_id"), source="crm", dry_run=True).mappings["crm"]
        works_for = Edge(type="worksFor", column="employer_id", to="companies")
        hub.ingest(crm, source="crm", mapping=inferred.model_copy(update={"edges": (works_for,)}))
        hub.ingest(*(path for path in data.sources if path.name != "crm.csv"))
        hub.set_purpose("support", "contract")
        people = hub.entities("Person")
        return Prepared(
            hub.folder,
            hub.tokens.create("app", "reader", "support"),
            hub.tokens.create("feed", "ingest"),
            people["id"].to_list(),
            hub.links().filter(source="crm")["entity"].to_list(),
            people["name"].drop_nulls().head(100_000).to_list(),
        )


async def _look_ups(
    reader: Caller, bare: Caller, hub: Prepared, samples: int, runs: int, draw: random.Random
) -> Table:
    rates: dict[Caller, list[float]] = {bare: [], reader: []}
    for count in (samples, *[samples * LOOK_UPS_PER_SAMPLE] * runs):
        for caller, own in rates.items():
            requests = [caller.query(BY_ID, id=entity) for entity in draw.choices(hub.ids, k=count)]
            own.append(await caller.rate(requests, CONNECTIONS))
    medians = [statistics.median(own[1:]) for own in rates.values()]
    names = ("Bare Strawberry, a constant", "Clew, entity by id")
    return Table(
        "Look-ups over HTTP",
        ["Server", "Requests a second", "Ratio"],
        [
            [name, f"{rate:,.0f}", f"{rate / medians[0]:.2f}"]
            for name, rate in zip(names, medians, strict=True)
        ],
        f"One worker each, in turns, with {CONNECTIONS} connections and random ids. Medians of {runs} runs.",
    )


async def _queries(reader: Caller, hub: Prepared, samples: int, draw: random.Random) -> Table:
    def born() -> str:
        return str(draw.randrange(1940, 2000))

    kinds = {
        "A misspelt search": lambda: reader.query(SEARCH, text=_misspelt(draw.choice(hub.names), draw)),
        "Two hops, to the employer's parent": lambda: reader.query(UPWARDS, id=draw.choice(hub.employees)),
        "Two hops, to all colleagues too": lambda: reader.query(AROUND, id=draw.choice(hub.employees)),
        "A grouped count": lambda: reader.query(COUNT, by=draw.choice(("city", "familyName", "givenName"))),
        "A filtered, sorted page": lambda: reader.query(SORTED, born=born()),
        "Text, property, neighbour and aggregate": lambda: reader.query(
            MIXED, text=draw.choice(hub.names).split()[-1], born=born()
        ),
    }
    rows = []
    for name, request in kinds.items():
        seconds = await reader.send([request() for _ in range(WARM_UP + samples)])
        rows.append([name, *_spread(seconds[WARM_UP:]), f"{seconds[0] * 1000:,.0f}"])
    note = f"One at a time, {samples} of each, after {WARM_UP} to warm up."
    return Table("Queries over HTTP", ["Query", "Median ms", "p95 ms", "The first, ms"], rows, note)


async def _changes(reader: Caller, loader: Caller, hub: Prepared, samples: int, subscribers: int) -> Table:
    async def change(name: str, sockets: Sequence[ClientConnection]) -> tuple[float, float]:
        values = {"id": name, "first_name": "Ann", "last_name": name, "email": f"{name}@example.com"}
        clue = orjson.dumps({"source": "crm", "id": name, "values": values})
        start = time.perf_counter()
        [written], *events = await asyncio.gather(
            loader.send([loader.post(clue, "/clues", "application/x-ndjson")]), *(s.recv() for s in sockets)
        )
        if not all(name in event for event in events):
            raise CommandError(f"A subscriber got something else than the change: {events[0]}")
        return written, time.perf_counter() - start

    rows = []
    for kind, count, own in (
        ("No subscriber", 0, 0),
        ("One filter", subscribers, 0),
        ("A filter each", subscribers, 1),
    ):
        with Hub(hub.folder) as opened:
            cursor = opened.changes().cursor
        async with AsyncExitStack() as stack:
            sockets = [
                await stack.enter_async_context(
                    reader.subscribed(CHANGES, {"after": cursor, "city": f"{n * own}"})
                )
                for n in range(count)
            ]
            names = ("".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=10)) for _ in range(2 + samples))
            written, delivered = zip(*[await change(name, sockets) for name in names][2:], strict=True)
        rows.append([kind, str(count), _spread(written)[0], *_spread(delivered)])
    header = ["Subscriptions", "Sockets", "Acknowledged, median ms", "All have it, median ms", "p95 ms"]
    note = f"From the start of `POST /clues` with a new record, {samples} times. One process has the sockets."
    return Table("One change to every subscriber", header, rows, note)


async def _workers(callers: Sequence[Caller], hub: Prepared, samples: int, draw: random.Random) -> Table:
    rates = []
    for caller in callers:
        for count in (samples, 4 * samples):
            texts = (_misspelt(name, draw) for name in draw.choices(hub.names, k=count))
            rate = await caller.rate([caller.query(SEARCH, text=text) for text in texts], CONNECTIONS)
        rates.append(rate)
    rows = [[str(count), f"{rate:,.0f}", f"{rate / rates[0]:.2f}"] for count, rate in enumerate(rates, 1)]
    note = "The client shares the machine's cores."
    return Table("Misspelt searches by workers", ["Workers", "Requests a second", "Ratio"], rows, note)


def _misspelt(name: str, draw: random.Random) -> str:
    """With one letter of each word changed."""
    places = ((word, draw.randrange(len(word))) for word in name.split())
    return " ".join(word[:at] + draw.choice("aeiounrst") + word[at + 1 :] for word, at in places)


def _spread(seconds: Sequence[float]) -> list[str]:
    return [f"{value * 1000:,.1f}" for value in np.percentile(seconds, [50, 95])]
