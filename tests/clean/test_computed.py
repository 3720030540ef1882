import polars as pl
import pytest

from clew.clean import check_mapping, with_computed
from clew.model.errors import InputError
from clew.model.mapping import Mapping

ROWS = pl.DataFrame({"First Name": ["Ann", "Secret"], "n": ["2", "many"], "note": ["", '{"a": "b"}']})


def computed(expression, rows=ROWS):
    return with_computed(rows, {"result": expression})["result"].to_list()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("""lower("first name") || '-' || n -- a comment""", ["ann-2", "secret-many"]),
        ("CAST(n AS INTEGER) * 2", ["4", None]),
        ("coalesce(note, absent, 'none')", ["none", '{"a": "b"}']),
        ("CASE WHEN n IN ('2', '3') AND n LIKE '_' THEN lpad(n, 3, '0') END", ["002", None]),
        ("split_part(n, 'a', 1)", ["2", "m"]),
        ("nullif(n, 'many')", ["2", None]),
        ("if(n = '2', n.upper(), n[1:2])", ["2", "ma"]),
        ("note ->> 'a'", [None, "b"]),
        ("array_to_string(list_transform([n, n], lambda x: upper(x)), '+')", ["2+2", "MANY+MANY"]),
        ("strftime(strptime('2020' || n, '%Y%m') + INTERVAL 1 DAY, '%d.%m.%Y')", ["02.02.2020", None]),
        ("'2020-01-01 00:00:00+02'::TIMESTAMPTZ", ["2019-12-31 22:00:00+00"] * 2),
    ],
)
def test_an_expression_gives_text_for_each_row_and_null_where_it_fails(expression, expected):
    assert computed(expression) == expected


def test_an_expression_can_use_those_before_it():
    rows = with_computed(ROWS, {"a": "n || '!'", "b": "a || a"})
    assert rows.columns == [*ROWS.columns, "a", "b"]
    assert rows["b"].to_list() == ["2!2!", "many!many!"]


def test_rows_keep_their_order():
    numbers = pl.int_range(300_000, eager=True).cast(pl.String)
    assert computed("n", pl.DataFrame({"n": numbers})) == numbers.to_list()


def test_columns_that_differ_in_case_alone_are_never_confused():
    rows = pl.DataFrame({"a": ["small"], "A": ["capital"]})
    assert (computed("a", rows), computed("A", rows)) == (["small"], ["capital"])
    with pytest.raises(InputError, match="cannot tell apart"):
        computed("a || A", rows)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("", "not one SQL expression"),
        ("lower(n", "not one SQL expression"),
        ("n, n", "one SQL expression"),
        ("n; SELECT 2", "one SQL expression"),
        ("n FROM source", "one SQL expression"),
        ("DISTINCT n", "one SQL expression"),
        ("n UNION SELECT 2", "one SQL expression"),
        ("(SELECT max(n) FROM source)", "a subquery"),
        ("row_number() OVER ()", "a window function"),
        ("COLUMNS('n')", "COLUMNS"),
        ("max(n)", "uses max"),
        ("geomean(n::INT)", "uses geomean"),
        ("unnest([1, 2])", "uses unnest"),
        ("random()", "uses random"),
        ("now()", "uses now"),
        ("current_date", "uses current_date"),
        ("ago(INTERVAL 1 DAY)", "uses ago"),
        ("age(n::TIMESTAMP)", "uses age"),
        ("current_setting('threads')", "uses current_setting"),
        ("getenv('LANG')", "uses getenv"),
        ("repeat(n, 3)", "any size"),
        ("lpad(n, n::INT, '0')", "its width as a number"),
        ("n * 2", "CAST it"),
        pytest.param("n || " * 3000 + "n", "characters long", id="long"),
        pytest.param("lower(" * 900 + "n" + ")" * 900, "nested too deeply|not one SQL expression", id="deep"),
    ],
)
def test_a_bad_expression_is_refused_without_showing_data(expression, cause):
    with pytest.raises(InputError, match=f"^The computed column 'result' .*(?:{cause})") as refusal:
        computed(expression)
    assert "Secret" not in str(refusal.value)
    assert "many" not in str(refusal.value)


@pytest.mark.parametrize(
    "template", ["read_text('{}')", "(SELECT content FROM read_text('{}'))", "a FROM '{}'"]
)
def test_an_expression_cannot_read_a_file(tmp_path, template):
    file = tmp_path / "other.csv"
    file.write_text("a\n1\n")
    with pytest.raises(InputError):
        computed(template.format(file))


def test_checking_a_mapping_finds_a_misspelt_column_or_region():
    check_mapping(Mapping(type="Person", region="gb", computed={"a": "upper(N)", "b": "a"}), ROWS.columns)
    with pytest.raises(InputError, match="column 'nn', which is unknown"):
        check_mapping(Mapping(type="Person", computed={"a": "upper(nn)"}), ROWS.columns)
    with pytest.raises(InputError, match="'UK' is unknown"):
        check_mapping(Mapping(type="Person", region="UK"), ROWS.columns)
