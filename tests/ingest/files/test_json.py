import json
import random

import pytest

from clew.model.errors import InputError
from tests.ingest.files.reading import read_all

PEOPLE = [{"id": "1", "name": "Ann"}, {"id": "2", "name": "Bob"}]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PEOPLE),
        json.dumps(PEOPLE, indent=2),
        json.dumps({"count": 2, "customers": PEOPLE, "errors": []}, indent=2),
        json.dumps({"request_id": "x", "result": {"data": PEOPLE}}, indent=2),
        "\n".join(map(json.dumps, PEOPLE)),
        "\r\n\r\n".join(json.dumps(person, indent=2) for person in PEOPLE),
    ],
)
def test_records_are_found_however_they_are_wrapped(read, text, name):
    assert read(text, name).rows == PEOPLE


def test_a_single_object_is_a_record_even_if_it_holds_a_list_of_objects(read):
    table = read('{"name": "Ann", "phones": [{"number": "1"}]}', "a.json")
    assert table.rows == [{"name": "Ann", "phones[].number": '["1"]'}]


def test_each_list_in_a_wrapper_is_a_table(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"people": PEOPLE, "firms": [{"id": "9"}]}))
    assert {table.sheet: table.rows for table in read_all(path)} == {"people": PEOPLE, "firms": [{"id": "9"}]}


def test_numbers_stay_as_typed(read):
    typed = ["1.10", "9e42", "-0", "123456789012345678901234567890", "true", "NaN"]
    table = read("\n".join(f'{{"n": {number}}}' for number in typed), "a.jsonl")
    assert [row["n"] for row in table.rows] == typed


def test_nested_values_get_dotted_names_and_lists_line_up(read):
    record = {
        "home": {"city": "Leeds", "at": {"lat": 1.5}},
        "tags": ["é", None, 3],
        "phones": [{"kind": "home", "number": "1"}, {"number": "2", "hours": ["am", "pm"]}],
    }
    assert read(json.dumps([record]), "a.json").rows == [
        {
            "home.city": "Leeds",
            "home.at.lat": "1.5",
            "tags[]": '["é",null,"3"]',
            "phones[].kind": '["home",null]',
            "phones[].number": '["1","2"]',
            "phones[].hours[]": '[null,"am","pm"]',
        }
    ]


def test_a_key_may_change_its_kind_from_row_to_row(read):
    table = read('[{"a": "x"}, {"a": {"b": "y"}}, {"a": ["z", {"b": "w"}]}]', "a.json")
    assert table.rows == [{"a": "x"}, {"a.b": "y"}, {"a[]": '["z",null]', "a[].b": '[null,"w"]'}]


def test_keys_that_collide_all_keep_their_values(read):
    table = read('{"a.b": 1, "a": {"b": 2}, "k": 3, "K": 4, "k": 5, "*": 6, "": 7, "t[]": 8}', "a.json")
    assert table.columns == ["a.b", "a.b_2", "k", "K_2", "k_3", "(*)", "column_7", "t()"]
    assert table.cells == [list("12345678")]


def test_bad_lines_are_rejected_and_the_rest_load(read):
    table = read(
        '{"id": "1"}\n{"id": "7", "name": "Cy\n\n[1]\n{"id": "\\ud800"}\n{}\n{"id": "2"}\n{no}', "a.jsonl"
    )
    assert (table.rows, table.lines) == ([{"id": "1"}, {"id": "2"}], [1, 7])
    assert table.rejected_lines == [2, 4, 5, 6, 8]
    assert table.rejects[0]["cells"] == ["7", "Cy"]


def test_items_of_an_array_have_their_own_lines(read):
    table = read('[\n {"id": 1},\n\n "text",\n {\n  "id": 2\n }\n]', "a.json")
    assert (table.lines, table.rejected_lines, table.rejects[0]["text"]) == ([2, 5], [4], '"text"')


def test_a_broken_first_line_does_not_hide_json_lines_named_json(read):
    assert read('{"id": 1,}\n{"id": 2}\n', "a.json").rejected_lines == [1]


@pytest.mark.parametrize(
    ("name", "before"), [("a.json", "["), ("a.json", '{"data": ['), ("a.jsonl", '{"a": 1}\n')]
)
def test_json_cut_off_anywhere_is_refused(read, name, before):
    record = '{"a": "\\u00e9x", "b": [true, null, -1.5e+3], "c": {"d": false}}'
    for end in range(1, len(record)):
        with pytest.raises(InputError, match="truncated"):
            read(before + record[:end], name)


def test_a_syntax_error_is_placed_without_quoting_the_file(read):
    with pytest.raises(InputError, match="not valid JSON at line 2, column 10") as raised:
        read('[{"name": "Ann"},\n{"name": Secret}]', "a.json")
    assert "Secret" not in str(raised.value)


def any_value(chance, depth):
    kind = chance.randrange(4 if depth else 2)
    if kind == 2:
        return [any_value(chance, depth - 1) for _ in range(chance.randrange(3))]
    if kind == 3:
        return {key: any_value(chance, depth - 1) for key in chance.sample("abc", chance.randrange(3))}
    return f'"v\\{chance.random()}' if kind else None


def texts_in(value):
    if isinstance(value, dict | list):
        return [
            text for each in (value.values() if isinstance(value, dict) else value) for text in texts_in(each)
        ]
    return [] if value is None else [value]


@pytest.mark.parametrize("seed", range(15))
def test_a_record_loses_no_value_and_reads_the_same_among_others(read, seed):
    chance = random.Random(seed)
    records = [{"id": "x", "a": any_value(chance, 4), "b": any_value(chance, 4)} for _ in range(6)]
    for record, row in zip(records, read(json.dumps(records), "a.json").rows, strict=True):
        cells = [json.loads(cell) if "[]" in name else cell for name, cell in row.items()]
        assert sorted(texts_in(cells)) == sorted(texts_in(record))
        assert read(json.dumps([record]), "a.json").rows == [row]


@pytest.mark.parametrize(
    "document",
    [
        {"1": {"name": "Ann"}, "2": {"name": "Bob"}},
        {"version": 3, "users": {"1": {"name": "Ann"}, "2": {"name": "Bob"}}},
        {"name": {"1": "Ann", "2": "Bob"}},
        {"id": ["1", "2"], "name": ["Ann", "Bob"]},
        {"columns": ["id", "name"], "index": [0, 1], "data": [[1, "Ann"], [2, "Bob"]]},
    ],
)
def test_records_are_found_under_their_ids_and_in_columns(read, document):
    assert read(json.dumps(document, indent=1), "a.json").rows == PEOPLE


def test_records_under_plain_words_keep_their_keys_and_their_lists(read):
    document = {name: {"id": 1, "pets": [{"kind": "cat"}]} for name in ("ann", "bob")}
    assert read(json.dumps(document), "a.json").rows == [
        {"key": name, "id": "1", "pets[].kind": '["cat"]'} for name in ("ann", "bob")
    ]


def test_the_row_numbers_of_a_data_frame_are_not_called_ids(read):
    table = read('{"name": {"0": "Ann", "1": "Bob"}, "age": {"0": 30, "1": null}}', "a.json")
    assert table.rows == [{"index": "0", "name": "Ann", "age": "30"}, {"index": "1", "name": "Bob"}]


def test_the_parts_of_one_record_are_not_records(read):
    table = read('{"name": "Ann", "jobs": {"2019": {"title": "Cook"}, "2020": {"title": "Chef"}}}', "a.json")
    assert table.rows == [{"name": "Ann", "jobs.2019.title": "Cook", "jobs.2020.title": "Chef"}]


def test_members_under_personal_keys_become_a_list_beside_the_fields(read):
    table = read('[{"id": 1, "contacts": {"count": 1, "ann@example.com": {"kind": "work"}}}]', "a.json")
    assert table.rows == [
        {
            "id": "1",
            "contacts.count": "1",
            "contacts[].key": '["ann@example.com"]',
            "contacts[].value.kind": '["work"]',
        }
    ]


def test_plain_values_under_personal_keys_are_records(read):
    table = read('{"ann@example.com": "gold", "bo@example.com": 2}', "a.json")
    assert table.rows == [{"id": "ann@example.com", "value": "gold"}, {"id": "bo@example.com", "value": "2"}]
