"""Small sources for the tests of inference, and ways to look at what is inferred."""

import io
from datetime import date

import polars as pl

from clew.ingest.inference import Source, infer_mappings
from clew.model.mapping import Mapping
from clew.model.vocabulary import Vocabulary

TODAY = date(2026, 6, 1)
CORE = Vocabulary.core()

GIVEN = ["Anna", "James", "Maria", "Robert", "Sofia", "William", "Laura", "Carlos", "Emma", "Peter", "Julia"]
FAMILY = ["Smith", "Garcia", "Novakova", "Brown", "Okoro", "Rossi", "Lindqvist", "Patel", "Weber", "Quinn"]
FAMILY += ["Tanaka", "Dubois", "Yardley"]
CITIES = ["Leeds", "London", "Bristol", "Otley", "Glasgow", "Ripon", "Cardiff"]


def people(count=60, start=0):
    """Columns of made-up people, under the names of their properties."""
    numbers = range(start, start + count)
    given, family = [GIVEN[n % 11] for n in numbers], [FAMILY[n % 13] for n in numbers]
    return {
        "givenName": given,
        "familyName": family,
        "birthDate": [f"{1950 + n % 47}-{1 + n % 12:02}-{1 + n % 28:02}" for n in numbers],
        "gender": ["FM"[n % 2] for n in numbers],
        "email": [f"{g}.{f}{n}@example.com".lower() for g, f, n in zip(given, family, numbers, strict=True)],
        "phone": [f"+44 7400 {100000 + 7919 * n % 899999}" for n in numbers],
        "street": [f"{1 + n} {FAMILY[n % 5]} Road" for n in numbers],
        "city": [CITIES[n % 7] for n in numbers],
        "postcode": [f"LS{1 + n % 20} {n % 9}AB" for n in numbers],
        "country": [("United Kingdom", "United Kingdom", "UK", "Ireland")[n % 4] for n in numbers],
    }


def source(name, table, **options):
    """A source from CSV text, or from columns."""
    if isinstance(table, str):
        text = "\n".join(line.strip() for line in table.strip().splitlines())
        rows = pl.read_csv(io.StringIO(text), infer_schema=False).fill_null("")
    else:
        rows = pl.DataFrame({key: list(map(str, cells)) for key, cells in table.items()}).cast(pl.String)
    return Source(name, rows, **options)


def infer_all(*arriving, present=(), vocabulary=CORE):
    mappings = infer_mappings(arriving, present, vocabulary, TODAY)
    for one in arriving:
        mapping = mappings[one.name]
        mapping.check(one.name, vocabulary, one.rows.columns)
        assert set(one.rows.columns) <= {*mapping.columns, mapping.id}
        assert Mapping.from_yaml(mapping.to_yaml(), one.name) == mapping
    return mappings


def infer(table, name="export", vocabulary=CORE, **options):
    return infer_all(source(name, table, **options), vocabulary=vocabulary)[name]


def declared(mapping):
    """Each column that has a declared property, with that property."""
    return {c: t.property for c, targets in mapping.columns.items() for t in targets if not t.kept}


def target(mapping, column):
    (only,) = mapping.columns[column]
    return only
