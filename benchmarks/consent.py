"""What consent costs, where it is hardest: the first source has a column of it, and the rest join later."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from benchmarks.datasets import Dataset
from benchmarks.processes import clew, isolated, run
from benchmarks.tables import Table
from clew import Hub
from clew.governance.access import Principal, Role

_MAPPED = "consent: [{column: optin, purpose: marketing}]\n"
_ANSWERS = {0: "no", 1: ""}  # of five, and the others say yes
_QUERIES = {
    "By id": '{ entity(id: "%(id)s") { name ... on Person { email } } }',
    "A search for a whole name": '{ search(text: "%(name)s") { totalCount nodes { name } } }',
    "A search for a surname": '{ search(text: "%(familyName)s") { totalCount nodes { name } } }',
    "A filtered page": '{ people(where: { city: { eq: "%(city)s" } }) { totalCount nodes { name } } }',
    "A grouped count": '{ aggregate(type: "Person", groupBy: ["city"]) { keys count } }',
    "A match": '{ match(type: "Person", record: { name: "%(name)s", city: "%(city)s" }) { probability } }',
}


def time_consent(data: Dataset, samples: int, seed: int) -> Table:
    first, *others = sorted(data.sources, key=lambda path: path.name != "crm.csv")
    with tempfile.TemporaryDirectory() as scratch:
        asked, mapping = Path(scratch) / first.name, Path(scratch) / "mapping.yaml"
        answer = (pl.int_range(pl.len()) % 5).replace_strict(_ANSWERS, default="yes")
        pl.read_csv(first, infer_schema=False).with_columns(optin=answer).write_csv(asked)
        plain, consenting = Path(scratch) / "plain", Path(scratch) / "consenting"
        without = run(clew("ingest", asked, "--hub", plain), clew("ingest", *others, "--hub", plain))
        with Hub(plain) as hub:
            mapping.write_text(hub.mapping(first.name.partition(".")[0]).to_yaml() + _MAPPED)
        loaded = run(
            clew("ingest", asked, "--mapping", mapping, "--hub", consenting),
            clew("ingest", *others, "--hub", consenting),
        )
        timed = [("The two loads", 1000 * without.seconds, 1000 * loaded.seconds)]
        timed += isolated(_read_and_withdrawn, consenting, samples, seed)
    rows = [[what, f"{usual:,.1f}", f"{own:,.1f}", f"{own / usual:.2f}"] for what, usual, own in timed]
    note = "Medians, in Python. Without consent is the owner's read, and for a withdrawal an edit."
    return Table("Consent", ["What", "Without, ms", "With, ms", "Ratio"], rows, note)


def _read_and_withdrawn(folder: Path, samples: int, seed: int) -> list[tuple[str, float, float]]:
    with Hub(folder) as hub:
        reader = hub.acting_as(Principal("a reader", Role.READER, "marketing"))
        covered = reader.entities("Person").select("id", "name", "familyName", "city").drop_nulls()
        people = covered.sample(samples, seed=seed).to_dicts()

        def asking(caller: Hub, query: str) -> Callable[[dict[str, str]], None]:
            def ask(person: dict[str, str]) -> None:
                if errors := caller.query(query % person).get("errors"):
                    raise ValueError(errors)

            return ask

        def edit(person: dict[str, str]) -> None:
            hub.edit(person["id"], {"occupation": "Baker"})
            asking(hub, _QUERIES["By id"])(person)

        def withdraw(person: dict[str, str]) -> None:
            hub.consent.withdraw(person["id"], "marketing")
            asking(reader, _QUERIES["By id"])(person)

        reads = [(what, *(_ms(asking(c, q), people) for c in (hub, reader))) for what, q in _QUERIES.items()]
        return [*reads, ("A withdrawal, and the next read", _ms(edit, people), _ms(withdraw, people))]


def _ms(work: Callable[[dict[str, str]], None], people: Iterable[dict[str, str]]) -> float:
    taken = []
    for person in people:
        start = time.perf_counter()
        work(person)
        taken.append(1000 * (time.perf_counter() - start))
    return statistics.median(taken)
