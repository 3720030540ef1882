"""Lists with no duplicates whose rows resemble each other, and one name whose spellings hardly do."""

import random
from itertools import product

import pytest

from tests.hub.matching.populations import grouped, misspelt, partition, word


def catalogue(count):
    rng = random.Random(1)
    styles = [
        (f"{word(rng)} {rng.choice(['rain jacket', 'jumper'])}", str(rng.randrange(90))) for _ in range(count)
    ]
    return list(product(styles, ["red", "navy", "black"], ["s", "m", "xl"]))


@pytest.mark.parametrize("count", [2, 60])
def test_variants_stay_apart_by_the_words_in_their_names(count):
    rows = [
        {"name": f"{name} {colour} {size}", "price": price}
        for (name, price), colour, size in catalogue(count)
    ]
    assert len(grouped("Product", rows)) == len(rows)


@pytest.mark.parametrize("count", [2, 60])
def test_variants_stay_apart_by_their_columns_and_their_duplicates_merge(count):
    rows = [
        {"name": name, "price": price, "colour": colour, "size": size}
        for (name, price), colour, size in catalogue(count)
    ]
    again = [{name: key for name, key in row.items() if name != "price"} for row in rows[::4]]
    groups = grouped("Product", rows + again, kept={"colour": "category", "size": "category"})
    assert groups == partition([*range(len(rows)), *range(0, len(rows), 4)])


def test_companies_that_share_a_founders_name_stay_apart():
    rng = random.Random(2)
    trades = ["foods", "steel", "logistics", "dental", "motors", "builders"]
    founders = [word(rng) for _ in range(300)]
    rows = [{"name": f"{founder} {trade}"} for founder in founders for trade in rng.sample(trades, 4)]
    assert len(grouped("Organization", rows)) == len(rows)


@pytest.mark.parametrize("one_phone", [False, True])
def test_a_list_of_nothing_but_branches_stays_apart(one_phone):
    rng = random.Random(3)
    towns = [word(rng) for _ in range(25)]
    chains = {f"{word(rng)} {word(rng)}": str(rng.randrange(10**9, 10**10)) for _ in range(4)}
    rows = [
        {
            "name": rng.choice([chain, f"{chain} {town}"]),
            "street": f"{rng.randrange(1, 200)} {word(rng)} rd",
            "city": town,
            "phone": chains[chain] if one_phone else str(rng.randrange(10**9, 10**10)),
        }
        for chain, town, _ in product(chains, towns, range(12))
    ]
    assert len(grouped("Organization", rows)) == len(rows)


def test_neighbouring_villages_stay_apart():
    rng = random.Random(4)
    sites = [(word(rng), rng.uniform(50, 55), rng.uniform(-4, 1)) for _ in range(300)]
    rows = [
        {"name": f"{part} {name}", "coordinates": f"{north + offset},{east}"}
        for name, north, east in sites
        for part, offset in (("upper", 0.02), ("lower", 0))
    ]
    assert len(grouped("Place", rows)) == len(rows)


@pytest.mark.parametrize("name", ["zenta", "quillbrook"])
def test_a_one_word_name_with_a_slip_in_most_records_is_one_company(name):
    rng = random.Random(5)
    rows = [{"name": name if at < 30 else misspelt(rng, name)} for at in range(600)]
    rows += [{"name": word(rng, 9)} for _ in range(500)]
    assert grouped("Organization", rows) == [list(range(600)), *([at] for at in range(600, 1100))]
