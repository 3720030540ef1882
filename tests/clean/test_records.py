from datetime import UTC, datetime

import polars as pl
import pytest

from clew.model.cleaned import EDGES, IDENTIFIERS, RECORDS, VALUES
from tests.clean.cleaning import clean, values_of

EVERYTHING = {
    "mixed": {},
    "region": "GB",
    "updated": "changed",
    "computed": {"login": "lower(code)"},
    "columns": {"who": "name", "born": "birthDate", "tel[]": "phone", "where": "address", "line": "street"},
    "identifiers": {"login": "login"},
    "edges": [
        {"type": "worksFor", "column": "code", "to": "firms", "since": "born", "properties": {"at": "line"}}
    ],
}
ROWS = pl.DataFrame(
    {
        "who": ["Dr Ann Lee", "Acme Ltd", "", "王小明", "Lee, Bob"],
        "born": ["03/04/1990", "", "1900-01-01", None, "25 Mar 1990"],
        "tel[]": ['["020 7946 0958"]', "[]", None, '[null, "n/a"]', '["1", "+1 707 554 7714"]'],
        "where": ["1 Main St, Salem, OR", "", "?", "somewhere", None],
        "line": ["", "2 Oak Rd, Salem, OR 97301", "3 Elm St", "", "Salem, OR 97301"],
        "code": ["A1", "", None, "B2", "A1"],
        "changed": ["2020-01-01", "never", "", None, "1585130400"],
    }
)


@pytest.mark.parametrize("rows", [ROWS, ROWS.clear(), ROWS.select("code"), ROWS.select(other=pl.col("code"))])
def test_frames_have_their_declared_schemas_even_when_rows_or_columns_are_absent(rows):
    cleaned = clean(rows, **EVERYTHING)
    assert (cleaned.records.schema, cleaned.identifiers.schema, cleaned.edges.schema) == (
        RECORDS,
        IDENTIFIERS,
        EDGES,
    )
    assert len(cleaned.records) == len(rows)
    assert all(frame.schema == VALUES and frame["record"].is_sorted() for frame in cleaned.values.values())


def test_a_record_is_cleaned_the_same_alone_as_in_a_batch():
    together = clean(ROWS, **EVERYTHING)
    for record in range(len(ROWS)):
        alone = clean(ROWS[record], **EVERYTHING)
        assert values_of(alone) == values_of(together, record)
        assert alone.records.row(0) == together.records.row(record)
        assert alone.edges.drop("record").equals(together.edges.filter(record=record).drop("record"))


def test_column_names_are_never_patterns():
    rows = {"*": ["Ann"], "^.*$": ["Lee"], "record": ["Leeds"], "": ["f"]}
    columns = {"*": "givenName", "^.*$": "familyName", "record": "city", "": "gender"}
    cleaned = clean(
        rows, columns=columns, computed={"loud": 'upper("^.*$")'}, identifiers={"surname": "loud"}
    )
    assert values_of(cleaned) == {
        "givenName": "Ann",
        "familyName": "Lee",
        "city": "Leeds",
        "gender": "female",
    }
    assert cleaned.identifiers.rows() == [(0, "surname", "LEE")]


def test_columns_lists_and_separators_give_distinct_values_in_the_mappings_order():
    rows = {"other": ["c@x.org; A@x.org"], "all[]": ['["b@x.org", null, "a@x.org"]'], "form[]": ["[d@x.org"]}
    columns = {"all[]": "email", "other": {"property": "email", "separator": ";"}, "form[]": "email"}
    assert values_of(clean(rows, columns=columns)) == {"email": ["b@x.org", "a@x.org", "c@x.org", "[d@x.org"]}


def test_a_certain_value_replaces_the_same_reading_of_an_ambiguous_one():
    cleaned = clean({"a": ["03/04/1990"], "b": ["1990-03-04"]}, columns={"a": "birthDate", "b": "birthDate"})
    found = cleaned.values["Person", "birthDate"].select("value", "status").rows()
    assert found == [("1990-04-03", "ambiguous"), ("1990-03-04", "valid")]


def test_targets_and_the_region_say_how_to_read_a_column():
    rows = {"sex": [" 2"], "born": ["03/04/1990"], "pay": ["1.234"], "tel": ["020 7946 0958"]}
    columns = {
        "sex": {"property": "gender", "codes": {"1": "male", "2": "female"}},
        "born": {"property": "birthDate", "order": "month-first"},
        "pay": [{"property": "pay", "kept": "number", "decimal": ","}, "description"],
        "tel": "phone",
    }
    assert values_of(clean(rows, columns=columns, region="GB")) == {
        "gender": "female",
        "birthDate": "1990-03-04",
        "pay": "1234",
        "description": "1.234",
        "phone": "+442079460958",
    }


def test_a_type_column_decides_each_rows_type_and_which_targets_apply():
    rows = {"kind": ["P", " firm ", "?"], "who": ["Ann", "Acme Ltd", "Bob"], "no": ["1", "2", "3"]}
    number = [{"property": "nationalId"}, {"property": "taxId", "only": "Organization"}]
    mixed = {"column": "kind", "values": {"p": "Person", "FIRM": "Organization"}}
    cleaned = clean(rows, mixed=mixed, columns={"who": "name", "no": number})
    assert cleaned.records["type"].to_list() == ["Person", "Organization", "Person"]
    assert values_of(cleaned, 1) == {"name": "Acme Ltd", "legalForm": "Ltd", "taxId": "2"}
    assert values_of(cleaned, 2) == {"name": "Bob", "givenName": "Bob", "nationalId": "3"}


def test_without_a_type_column_a_name_or_a_telling_column_decides():
    rows = {"who": ["Ann Lee", "Acme Ltd", "Acme", ""], "no": ["", "", "123", ""]}
    cleaned = clean(rows, mixed={}, columns={"who": "name", "no": "registrationNumber"})
    assert cleaned.records["type"].to_list() == ["Person", "Organization", "Organization", "Person"]


def test_a_row_with_a_persons_name_and_a_companys_is_a_person():
    company = [{"property": "name", "only": "Organization"}, {"property": "employer"}]
    cleaned = clean(
        {"last": ["Lee", "n/a"], "firm": ["Acme", "Acme"]},
        mixed={},
        columns={"last": "familyName", "firm": company},
    )
    assert cleaned.records["type"].to_list() == ["Person", "Organization"]
    assert [values_of(cleaned, n) for n in (0, 1)] == [
        {"familyName": "Lee", "employer": "Acme"},
        {"name": "Acme"},
    ]


def test_identifiers_are_trimmed_and_otherwise_exact():
    rows = {"no": [" 00a  B ", "n/a", "01"], "ids[]": ['["x", "x", ""]', None, '["y"]']}
    cleaned = clean(rows, identifiers={"account": "no", "login": "ids[]"})
    assert cleaned.identifiers.rows() == [
        (0, "account", "00a  B"),
        (0, "login", "x"),
        (2, "account", "01"),
        (2, "login", "y"),
    ]


def test_an_edges_columns_from_one_list_line_up_by_position():
    rows = {
        "jobs[].firm": ['["F1", null, "F3"]', '["F4"]'],
        "jobs[].role": ['[null, "cook", "say \\"hi\\""]', None],
        "jobs[].from": ['["03/04/2001", "2002", "2003"]', '["never"]'],
        "desk": ["7", ""],
        "left": ["2020-01-31", ""],
    }
    edge = {
        "type": "worksFor",
        "column": "jobs[].firm",
        "to": "firms",
        "since": "jobs[].from",
        "until": "left",
    }
    edge |= {"order": "month-first", "properties": {"role": "jobs[].role", "desk": "desk"}}
    assert clean(rows, edges=[edge]).edges.rows() == [
        (0, "worksFor", "firms", "F1", '{"desk":"7"}', "2001-03-04", "2020-01-31"),
        (0, "worksFor", "firms", "F3", '{"role":"say \\"hi\\"","desk":"7"}', "2003", "2020-01-31"),
        (1, "worksFor", "firms", "F4", None, None, None),
    ]


def test_the_updated_column_becomes_a_moment_in_utc():
    rows = {"at": ["2020-03-04T10:00:00+02:00", "03/04/2020", "2020", "never"]}
    columns = {"at": {"property": "at", "kept": "date", "order": "month-first"}}
    assert clean(rows, updated="at", columns=columns).records["updated"].to_list() == [
        datetime(2020, 3, 4, 8, tzinfo=UTC),
        datetime(2020, 3, 4, tzinfo=UTC),
        datetime(2020, 1, 1, tzinfo=UTC),
        None,
    ]


def test_a_national_phone_number_is_read_by_its_rows_country_where_it_can_be():
    rows = pl.DataFrame(
        {
            "tel": [
                "(312) 555-0101",
                "07799 879501",
                "01 99 00 12 34",
                "+1 312 555 0102",
                "312 555 0103",
                "312 555 0104",
            ],
            "land": ["US", "UK", "France", "UK", "Iceland", ""],
        }
    )
    cleaned = clean(rows, region="US", columns={"tel": "phone", "land": "country"})
    assert cleaned.values["Person", "phone"]["value"].to_list() == [
        "+13125550101",
        "+447799879501",
        "+33199001234",
        "+13125550102",
        "+13125550103",
        "+13125550104",
    ]


@pytest.mark.parametrize("filler", ["0", "000-0", "-1", "99999", "PENDING", "Not assigned", "n/a"])
def test_a_filler_is_no_identifier(filler):
    cleaned = clean(pl.DataFrame({"number": [filler, "10", "NEW-7"]}), identifiers={"customer": "number"})
    assert cleaned.identifiers["value"].to_list() == ["10", "NEW-7"]
