"""A mapping's `valid`, for the rows of files and of batches."""

import pytest

from clew.model.mapping import Mapping
from tests.clues import clue, send
from tests.hubs import counts, entity, raw


def load(hub, write, valid, start, end=""):
    mapping = f"{{type: Person, id: id, valid: {valid}, columns: {{name: name}}}}"
    rows = f"id,name,from,to\n1,Annabel Okonkwo,2000-01-01,\n1,Annabel Moss,{start},{end}\n"
    return hub.ingest(write("crm.csv", rows), mapping=Mapping.from_yaml(mapping, "the mapping"))


def surname(hub, at):
    return entity(hub, "crm:1", "name", f'validAt: "{at}"')["name"].split()[-1]


@pytest.mark.parametrize(
    ("end", "last", "after"),
    [
        ("2021-02-28", "2021-02-28T23:59", "2021-03-01"),
        ("2021-02-28 00:00:00", "2021-02-28T23:59", "2021-03-01"),
        ("2021-02-28T00:00:00.000Z", "2021-02-28T23:59", "2021-03-01"),
        ("2021-02-28 10:00", "2021-02-28T09:59", "2021-02-28T10:00"),
        ("2021", "2021-12-31T23:59", "2022-01-01"),
    ],
)
def test_through_takes_in_the_whole_of_its_last_day(hub, write, end, last, after):
    load(hub, write, "{since: from, through: to}", "2020-01-01", end)
    assert (surname(hub, last), surname(hub, after)) == ("Moss", "Okonkwo")


def test_one_column_can_be_both_the_first_day_and_the_last(hub, write):
    assert counts(load(hub, write, "{since: from, through: from}", "2020-01-01")) == {"accepted": 2}
    assert raw(hub) == {}


@pytest.mark.parametrize("id", ["1", "2"])
@pytest.mark.parametrize("size", [1, 2])
def test_a_period_that_is_sent_again_with_an_end_has_ended(hub, write, id, size):
    load(hub, write, "{since: from, until: to}", "2001-01-01", "2002-01-01")
    period = {"name": "Annabel Quill", "from": "2020-01-01"}
    lines = [clue(id, values=period), clue(id, values=period, to="2021-01-01")]
    for start in range(0, 2, size):
        send(hub, *lines[start : start + size])
    assert {name: values["name"] for name, values in raw(hub).items()} == {"crm:1": "Annabel Okonkwo"}
