"""Small made-up populations, written as the keys that cleaning would give."""

import random
from collections import defaultdict
from string import ascii_lowercase

import polars as pl

from clew.hub.matching import Population, match
from clew.model.cleaned import IDENTIFIERS, VALUES
from clew.model.vocabulary import Property, Vocabulary

TYPES = Vocabulary.core().types


def population(type_name, rows, *, kept=None, unique=(), constraints=()):
    """A row holds properties, each a key or a list of keys, and perhaps `source`, `id` and `identifiers`."""
    properties = TYPES[type_name].properties | {
        name: Property(type=value_type, kept=True) for name, value_type in (kept or {}).items()
    }
    values, identifiers = defaultdict(list), []
    for record, row in enumerate(rows):
        identifiers += [(record, name, value) for name, value in row.get("identifiers", {}).items()]
        for name in row.keys() - {"source", "id", "identifiers"}:
            keys = row[name] if isinstance(row[name], list) else [row[name]]
            values[name] += [(record, key, key, "valid") for key in keys]
    origins = [(row.get("source", "crm"), row.get("id", str(record))) for record, row in enumerate(rows)]
    return Population(
        pl.DataFrame(origins, schema={"source": pl.String, "id": pl.String}, orient="row"),
        properties,
        {name: pl.DataFrame(listed, schema=VALUES, orient="row") for name, listed in values.items()},
        frozenset(unique),
        pl.DataFrame(identifiers, schema=IDENTIFIERS, orient="row"),
        constraints=tuple(constraints),
    )


def partition(labels, names=None):
    """The groups as sorted lists of record numbers, or of the records' names."""
    groups = defaultdict(list)
    for name, label in zip(names or range(len(labels)), labels, strict=True):
        groups[label].append(name)
    return sorted(sorted(group) for group in groups.values())


def grouped(type_name, rows, model=None, **options):
    return partition(match(population(type_name, rows, **options), model).groups)


def person(name, **others):
    given, family = name.split()
    return {"givenName": given, "familyName": family, **others}


def word(rng, letters=7):
    return "".join(rng.choices(ascii_lowercase, k=letters))


def misspelt(rng, text):
    at = rng.choice([at for at, letter in enumerate(text) if letter.isalpha()])
    return text[:at] + rng.choice(ascii_lowercase) + text[at + 1 :]


def town(seed, households, *, duplicates=True):
    """People who live in households, as rows, and the number of the person that each row is about."""
    rng = random.Random(seed)
    given_names = [word(rng, 6) for _ in range(80)]
    rows, truth = [], []
    for household in range(households):
        home = {
            "familyName": word(rng),
            "street": f"{rng.randrange(1, 200)} {word(rng)} st",
            "postcode": str(rng.randrange(10_000, 10_040)),
            "phone": str(rng.randrange(2_000_000_000, 9_000_000_000)),
        }
        for member, given in enumerate(rng.sample(given_names, rng.choice([1, 1, 2, 3]))):
            born = f"{rng.randrange(1940, 2005)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}"
            whole = home | {"givenName": given, "birthDate": born, "email": f"{word(rng)}@mail.example"}
            for _ in range(rng.choice([1, 2, 3]) if duplicates else 1):
                row = {name: key for name, key in whole.items() if rng.random() > 0.1}
                row["givenName"] = misspelt(rng, given) if rng.random() < 0.2 else given
                rows.append(row | {"source": rng.choice(["crm", "shop"]), "id": str(len(rows))})
                truth.append((household, member))
    return rows, truth
