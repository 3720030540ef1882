"""Populations large enough for training to matter."""

import random
from itertools import combinations

import pytest

from clew.hub.matching import Model, match
from tests.hub.matching.populations import grouped, misspelt, partition, person, population, town, word


def pairs(groups):
    return {pair for group in groups for pair in combinations(group, 2)}


def accuracy(groups, truth):
    """Precision and recall."""
    said, real = pairs(groups), pairs(partition(truth))
    return len(said & real) / len(said), len(said & real) / len(real)


def companies(rng, count):
    trades = ["foods", "steel", "bank", "logistics", "dental", "widgets"]
    return [
        {"name": f"{word(rng)} {rng.choice(trades)}", "street": f"{number} {word(rng)} rd"}
        for number in range(count)
    ]


def test_finds_duplicates_among_households():
    rows, truth = town(1, 400)
    precision, recall = accuracy(grouped("Person", rows), truth)
    assert precision > 0.995
    assert recall > 0.98


def test_merges_nothing_where_there_are_no_duplicates():
    rows, _ = town(2, 600, duplicates=False)
    assert len(grouped("Person", rows)) == len(rows)


def test_a_placeholder_is_no_evidence_for_or_against():
    rows, _ = town(3, 300)
    rows = [row | {"email": "none@none.example"} if at % 4 == 0 else row for at, row in enumerate(rows)]
    blanked = [{name: key for name, key in row.items() if key != "none@none.example"} for row in rows]
    strangers = [{"givenName": "ann", "email": "none@none.example"}] * 2
    assert grouped("Person", rows + strangers) == [*grouped("Person", blanked), [len(rows)], [len(rows) + 1]]


@pytest.mark.parametrize("copies", [2, 300])
def test_identical_records_meet_however_common_they_make_their_values(copies):
    rows, _ = town(4, 50)
    copied = [person("ann lee", email="ann@mail.example")] * copies
    rows = [row | {"id": f"t{row['id']}"} for row in rows]
    assert grouped("Person", copied + rows)[0] == list(range(copies))


@pytest.mark.parametrize("others", [0, 1000])
@pytest.mark.parametrize("details", [{}, {"street": "1 quay st", "phone": "442079460000"}])
def test_one_company_spelt_600_ways_is_one(others, details):
    rng = random.Random(5)
    spellings = set()
    while len(spellings) < 600:
        rest = rng.choice(["widget works", "widgets works"])
        name = rng.choice([misspelt(rng, f"consolidated {rest}"), f"consol {misspelt(rng, 'widget works')}"])
        spellings.add(name + rng.choice(["", "", " group", " uk"]))
    rows = [{"name": name, **details} for name in sorted(spellings)] + companies(rng, others)
    assert grouped("Organization", rows) == [list(range(600)), *([600 + at] for at in range(others))]


@pytest.mark.parametrize("count", [2, 12, 150])
@pytest.mark.parametrize(
    ("type_name", "pattern"),
    [
        ("Person", {"givenName": "first{}", "familyName": "last{}", "email": "user{}@mail.example"}),
        ("Person", person("ann lee", email="ann{}@mail.example", nationalId="12345{:04}")),
        ("Organization", {"name": "company {}", "street": "{} main st", "phone": "1415555{:04}"}),
        ("Product", {"name": "widget w1{:03}", "brand": "acme"}),
    ],
)
def test_the_next_number_in_a_sequence_is_not_a_slip(type_name, pattern, count):
    rows = [{name: key.format(number) for name, key in pattern.items()} for number in range(count)]
    assert len(grouped(type_name, rows)) == count


@pytest.mark.parametrize("others", [10, 300])
def test_twins_and_namesake_sons_stay_apart_where_they_are_the_only_relatives(others):
    rows, truth = town(14, others)
    singles = [row for row, (_, member) in zip(rows, truth, strict=True) if member == 0]
    rng, kin = random.Random(14), []
    for number, differs in enumerate([{"givenName": "zoe"}, {"birthDate": "2004-11-23"}] * 3):
        home = {"street": f"{number} {word(rng)} st", "phone": str(rng.randrange(10**9, 10**10))}
        elder = person(f"{word(rng)} {word(rng)}", birthDate=f"197{number}-03-1{number}", **home)
        kin += [elder | {"id": f"elder{number}"}, elder | differs | {"id": f"younger{number}"}]
    assert grouped("Person", kin + singles)[: len(kin)] == [[record] for record in range(len(kin))]


def test_the_branches_of_a_chain_stay_apart():
    rng = random.Random(6)
    branches = [row | {"name": "corner coffee"} for row in companies(rng, 150)]
    rows = [row | {"phone": str(rng.randrange(10**9, 10**10))} for row in branches + companies(rng, 300)]
    again = [row | {"name": misspelt(rng, row["name"])} for row in rows[::3]]
    truth = [*range(len(rows)), *range(0, len(rows), 3)]
    assert grouped("Organization", rows + again) == partition(truth)


def test_places_are_told_apart_by_distance():
    rng = random.Random(7)
    names = [f"{word(rng)} {rng.choice(['park', 'church', 'school'])}" for _ in range(150)]
    places = [(rng.choice(names), rng.uniform(50, 54), rng.uniform(-3, 1)) for _ in range(400)]
    truth = [*range(400), *range(200)]
    rows = [
        {
            "name": misspelt(rng, name),
            "coordinates": f"{north + rng.gauss(0, 3e-4)},{east + rng.gauss(0, 3e-4)}",
        }
        for name, north, east in (places[at] for at in truth)
    ]
    assert min(accuracy(grouped("Place", rows), truth)) > 0.98


def test_a_kept_column_that_identifies_people_finds_more_of_them():
    rows, truth = town(8, 300)
    sparse = {"givenName", "familyName", "source", "id"}
    rows = [
        {name: row[name] for name in row.keys() & sparse} if at % 5 == 0 else row
        for at, row in enumerate(rows)
    ]
    rng = random.Random(8)
    badges = {who: word(rng) for who in truth}
    badged = [row | {"badge": badges[who]} for row, who in zip(rows, truth, strict=True)]
    precision, recall = accuracy(grouped("Person", badged, kept={"badge": "code"}), truth)
    assert precision > 0.99
    assert recall > accuracy(grouped("Person", rows), truth)[1] + 0.02


def test_kept_columns_that_are_noise_or_shared_by_a_household_do_no_harm():
    rows, truth = town(9, 300)
    rng = random.Random(9)
    kept = {"firm": "category", "system": "category", "ticket": "code", "note": "text", "spent": "number"}
    kept |= {"account": "code", "meter": "code", "surnameAgain": "text"}
    noisy = [
        row
        | {"firm": "acme", "system": row["source"], "ticket": word(rng), "note": word(rng, 1)}
        | {"spent": str(rng.randrange(500)), "surnameAgain": row.get("familyName")}
        | {"account": f"a{household * 7919}", "meter": f"m{household * 104729}"}
        for row, (household, _) in zip(rows, truth, strict=True)
    ]
    precision, recall = accuracy(grouped("Person", noisy, kept=kept), truth)
    plain_precision, plain_recall = accuracy(grouped("Person", rows), truth)
    assert precision > plain_precision - 0.005
    assert recall > plain_recall - 0.005


def test_kept_columns_decide_where_nothing_else_is_known():
    rng = random.Random(10)
    things = [{"serial": word(rng, 9), "maker": word(rng), "colour": rng.choice("rgb")} for _ in range(100)]
    again = [thing | {"maker": misspelt(rng, thing["maker"])} for thing in things[:40]]
    kept = {"serial": "code", "maker": "text", "colour": "category"}
    assert grouped("Thing", things + again, kept=kept) == partition([*range(100), *range(40)])


def test_a_model_survives_json_and_holds_no_values():
    rows, _ = town(11, 60)
    people = population("Person", rows)
    trained = match(people, None)
    written = trained.model.model_dump_json()
    assert partition(match(people, Model.model_validate_json(written)).groups) == partition(trained.groups)
    assert not [row for row in rows if row["givenName"] in written or row.get("email", "@") in written]


def test_a_model_copes_with_properties_that_come_and_go():
    rows, truth = town(12, 150)

    def without(*names):
        return [{name: key for name, key in row.items() if name not in names} for row in rows]

    model = match(population("Person", without("birthDate", "email")), None).model
    later = [row | {"note": "new"} for row in without("phone")]
    precision, recall = accuracy(grouped("Person", later, model, kept={"note": "text"}), truth)
    assert precision > 0.99
    assert recall > 0.9


def test_reports_progress_from_start_to_finish():
    shares = []
    match(population("Person", town(13, 5)[0]), None, lambda stage, done: shares.append(done))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
