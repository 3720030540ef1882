"""Decisions outrank identifiers, which outrank duplicate-free sources, which outrank the model."""

import random
from collections import Counter

import pytest

from clew.hub.matching import Constraint, group_by_identifiers, match
from tests.hub.matching.populations import grouped, partition, person, population, town

ANN = person("ann lee", email="ann@mail.example", birthDate="1980-03-04")
RAJ = person("raj patel", email="raj@work.example", birthDate="1955-10-21")


def account(value):
    return {"identifiers": {"account": value}}


def by_identifiers(rows, *constraints):
    return partition(group_by_identifiers(population("Transaction", rows, constraints=constraints)))


def test_a_merge_joins_strangers_and_their_duplicates():
    assert grouped("Person", [ANN, RAJ, ANN], constraints=[Constraint((0, 1))]) == [[0, 1, 2]]


def test_a_split_holds_through_a_chain_of_matches():
    groups = grouped("Person", [ANN, ANN, ANN], constraints=[Constraint((0,), (1,))])
    assert groups in ([[0, 2], [1]], [[0], [1, 2]])


def test_the_newer_of_two_decisions_wins():
    merge, split = Constraint((0, 1)), Constraint((0,), (1,))
    assert grouped("Person", [ANN, RAJ], constraints=[merge, split]) == [[0], [1]]
    assert grouped("Person", [ANN, RAJ], constraints=[split, merge]) == [[0, 1]]


@pytest.mark.parametrize("leaver", range(4))
def test_splitting_one_record_off_leaves_the_rest_together(leaver):
    rest = [record for record in range(4) if record != leaver]
    split = Constraint((leaver,), tuple(rest))
    assert by_identifiers([{}] * 4, Constraint((0, 1, 2, 3)), split) == sorted([[leaver], rest])
    assert by_identifiers([account("7")] * 4, split) == sorted([[leaver], rest])


def test_identifiers_chain_and_only_within_their_own_name():
    both = {"identifiers": {"account": "7", "order": "9"}}
    rows = [account("7"), both, {"identifiers": {"order": "9"}}, account("9"), {}, {}]
    assert by_identifiers(rows) == [[0, 1, 2], [3], [4], [5]]


def test_an_identifier_outranks_the_model_and_a_duplicate_free_source():
    assert grouped("Person", [ANN | account("7"), RAJ | account("7")], unique=["crm"]) == [[0, 1]]


def test_a_duplicate_free_source_keeps_even_identical_records_apart():
    assert grouped("Person", [ANN, ANN], unique=["crm"]) == [[0], [1]]


def test_the_better_of_two_rivals_from_a_duplicate_free_source_wins():
    rows = [person("ann lee", birthDate="1980-03-04"), ANN | {"givenName": "anne"}, ANN | {"source": "shop"}]
    assert grouped("Person", rows, unique=["crm"]) == [[0], [1, 2]]


@pytest.mark.parametrize("seed", range(5))
def test_no_group_has_two_records_of_a_duplicate_free_source(seed):
    rows, _ = town(seed, 40)
    groups = grouped("Person", rows, unique=["shop"])
    assert max(Counter(rows[record]["source"] for record in group)["shop"] for group in groups) == 1
    assert max(map(len, groups)) > 2


@pytest.mark.parametrize("seed", range(10))
def test_decisions_that_agree_with_each_other_all_hold(seed):
    rng = random.Random(seed)
    rows, _ = town(seed, 8)
    rows = [row | account(str(rng.randrange(20))) for row in rows]
    sides = [range(side, len(rows), 3) for side in range(3)]
    constraints = [
        Constraint(tuple(rng.sample(mine, 2)), tuple(rng.sample(theirs, 2)))
        for mine, theirs in (rng.sample(sides, 2) for _ in range(6))
    ]
    groups = match(population("Person", rows, unique=["shop"], constraints=constraints), None).groups
    for constraint in constraints:
        (label,) = {groups[record] for record in constraint.together}
        assert label not in {groups[record] for record in constraint.apart_from}
