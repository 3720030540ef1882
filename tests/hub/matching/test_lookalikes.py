"""Lists with no duplicates whose rows resemble each other, and one name whose spellings hardly do."""

import random
from itertools import product

import pytest

from tests.hub.matching.populations import grouped, misspelt, partition, person, town, word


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


def gadgets():
    rng = random.Random(6)
    models = [(f"{word(rng)} tablet", rng.randrange(100, 900)) for _ in range(40)]
    variants = product(models, ["", " pro", " pro max"], ["64gb", "128gb"], ["black", "space grey"])
    return [
        {"name": f"{model}{tier} {capacity} {colour}", "price": str(price + len(tier))}
        for (model, price), tier, capacity, colour in variants
    ]


def test_variants_that_are_a_qualifier_apart_stay_apart():
    assert len(grouped("Product", gadgets())) == len(gadgets())


def test_a_respaced_quantity_finds_its_own_variant():
    rows = gadgets()
    again = [row | {"name": row["name"].replace("gb", " gb")} for row in rows[::7]]
    assert grouped("Product", rows + again) == partition([*range(len(rows)), *range(0, len(rows), 7)])


def test_parts_named_wholly_in_stock_words_stay_apart():
    kinds, finishes = ["hex bolt", "set screw", "socket cap screw"], ["zinc", "brass", "stainless a2"]
    every = list(product(kinds, [4, 5, 6, 8], [10, 16, 25, 40, 60], finishes, [20, 50, 100]))
    rows = [{"name": "{} m{} x {}mm {} pack of {}".format(*part)} for part in every[::2]]
    assert len(grouped("Product", rows)) == len(rows)


def test_a_village_and_its_little_neighbour_stay_apart():
    rng = random.Random(7)
    sites = [(word(rng), rng.uniform(50, 55), rng.uniform(-4, 1)) for _ in range(300)]
    rows = [
        {"name": f"{part}{name}", "coordinates": f"{north + offset},{east}"}
        for name, north, east in sites
        for part, offset in (("little ", rng.uniform(0.003, 0.03)), ("", 0))
    ]
    assert len(grouped("Place", rows)) == len(rows)


def test_branches_with_one_phone_stay_apart_on_the_high_streets_of_different_towns():
    rng = random.Random(8)
    towns = [word(rng) for _ in range(30)]
    rows = [
        {
            "name": "corner coffee",
            "street": f"{rng.randrange(1, 9)} high st",
            "city": town,
            "phone": "4420794",
        }
        for town in towns
    ]
    assert len(grouped("Organization", rows)) == len(rows)


def test_colleagues_whose_emails_spell_out_their_like_names_stay_apart():
    rng = random.Random(9)
    names = ["kevin martin", "kevin martins", "eric stone", "erin stone"]
    names += [f"{word(rng, 5)} {word(rng)}" for _ in range(300)]
    rows = [person(name, email=f"{name.replace(' ', '.')}@firm.example") for name in names]
    assert len(grouped("Person", rows)) == len(rows)


def test_a_company_that_is_placed_by_town_may_be_in_several():
    rng = random.Random(10)
    towns = [f"{50 + at / 2},{at / 3}" for at in range(12)]
    firms = [(f"{word(rng)} {word(rng)}", *rng.sample(towns, 2)) for _ in range(60)]
    rows = [
        {"name": name, "coordinates": town}
        for name, seat, other in firms
        for town in [seat] * 7 + [other] * 2
    ]
    assert grouped("Organization", rows) == partition([at // 9 for at in range(len(rows))])


def padded(rng, name):
    return f"{name} {rng.choice(['genuine', 'free delivery', 'sale'])}" if rng.random() < 0.4 else name


def test_one_sellers_filler_words_do_not_keep_its_listings_from_their_own_variants():
    rng = random.Random(11)
    makers = gadgets()
    sellers = [row | {"name": padded(rng, row["name"]), "source": "shop"} for row in makers]
    groups = grouped("Product", makers + sellers, unique=["crm", "shop"])
    assert groups == partition([*range(len(makers))] * 2)


def test_parts_in_stock_words_are_found_by_their_numbers_in_any_order():
    rng = random.Random(12)
    kinds, finishes = ["hex bolt", "set screw", "socket screw"], ["zinc", "brass", "steel"]
    parts = rng.sample(list(product(kinds, [4, 5, 6, 8], [10, 16, 25, 40, 60], finishes, [20, 50, 100])), 500)
    rows = [{"name": "{} m{} x {}mm {} pack of {}".format(*part)} for part in parts]
    rows += [{"name": "pack of {4} {3} {0} m{1} x {2} mm".format(*part), "source": "shop"} for part in parts]
    assert grouped("Product", rows, unique=["crm", "shop"]) == partition([*range(len(parts))] * 2)


def twice_misspelt(name, count):
    rng = random.Random(13)
    spellings = {name}
    while len(spellings) < count:
        once = misspelt(rng, name)
        at = rng.choice([at for at, letter in enumerate(name) if letter != " "])
        spellings.add(rng.choice([once, once[:at] + once[at + 1 :]]))
    return [{"name": spelling} for spelling in sorted(spellings)]


@pytest.mark.parametrize("name", ["zeno corporation", "blue anchor foods", "quillbrook traders"])
def test_a_name_with_up_to_two_slips_is_one_company(name):
    assert grouped("Organization", twice_misspelt(name, 600)) == [list(range(600))]


def test_many_misspellings_of_one_name_do_not_make_two_slips_of_other_founders():
    rng = random.Random(14)
    others = ["palmer foods", "parker foods", "watson steel", "larson steel", "jones motors", "james motors"]
    others += [f"{word(rng)} {rng.choice(['foods', 'steel', 'motors'])}" for _ in range(500)]
    rows = [{"name": name} for name in others] + twice_misspelt("quillbrook traders", 600)
    assert grouped("Organization", rows)[: len(others)] == [[at] for at in range(len(others))]


@pytest.mark.parametrize(
    ("one", "other", "people"),
    [
        ({"givenName": "julio"}, {"givenName": "julia"}, 2),
        ({"givenName": "daniel"}, {"givenName": "daniela"}, 2),
        ({"givenName": "mark"}, {"givenName": "mary"}, 2),
        ({"givenName": "eric", "gender": "male"}, {"givenName": "erin", "gender": "female"}, 2),
        ({"givenName": "mark"}, {"givenName": "marl"}, 1),
        ({"givenName": "sara"}, {"givenName": "sarah"}, 1),
        (
            {"givenName": "mark", "email": "ms@mail.example"},
            {"givenName": "mary", "email": "ms@mail.example"},
            1,
        ),
    ],
)
def test_twins_with_like_names_stay_apart_while_slips_join(one, other, people):
    rng = random.Random(15)
    home = {"familyName": "stone", "birthDate": "1990-04-02", "street": "3 quay st", "phone": "4420794601"}
    others = town(15, 100)[0] + [
        person(f"{name} {word(rng)}") for name in ["mark", "mary", "sara", "sarah"] * 12
    ]
    rows = [home | one | {"id": "one"}, home | other | {"id": "other"}, *others]
    assert sum(group[0] < 2 for group in grouped("Person", rows)) == people
