import csv
import io
import json
import random
from pathlib import Path

import pytest

from clew.model.errors import InputError

SPECTRUM = Path(__file__).parents[4] / "shared/files/csv-spectrum"
PEOPLE = [{"id": "1", "name": "Ann", "city": "Leeds"}, {"id": "2", "name": "Bob", "city": "York"}]


def people(first, last):
    return "".join(f"{number},Ann,Leeds\n" for number in range(first, last + 1))


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.skipif(not SPECTRUM.is_dir(), reason="csv-spectrum is not in ../shared")
def test_csv_spectrum_comes_back_exactly(read):
    paths = sorted(SPECTRUM.glob("*.csv"))
    assert paths
    for path in paths:
        content = path.read_bytes()
        if path.stem.endswith("_crlf"):
            # A checkout can turn these files' line ends into LF, while their answers still hold CRLF.
            content = content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        assert read(content).rows == json.loads(path.with_suffix(".json").read_bytes()), path.name


@pytest.mark.parametrize(
    "text",
    [
        "id;name;city\n1;Ann;Leeds\n2;Bob;York\n",
        "id\tname\tcity\r\n1\tAnn\tLeeds\r\n2\tBob\tYork",
        "id|name|city\r1|Ann|Leeds\r2|Bob|York\r",
        "id,name,city\r\n1,Ann,Leeds\r2,Bob,York\n",
        "sep=~\nid~name~city\n1~Ann~Leeds\n2~Bob~York\n",
        '"id", "name", "city"\n"1", "Ann", "Leeds"\n"2", "Bob", "York"\n',
        "\n\nid,name,city\n\n1,Ann,Leeds\n  \n,,\n2,Bob,York\n,,,,,\n\n",
        "id,name,city,\n1,Ann,Leeds,\n2,Bob,York,\n",
        "id,name,city,,\n1,Ann,Leeds\n2,Bob,York\n",
        "id,name,city\n1,Ann,Leeds,\n2,Bob,York\n",
        ",,,\n,id,name,city\n,1,Ann,Leeds\n,2,Bob,York\n",
        "Statement for,Zed Quill,March\nid,name,city\n1,Ann,Leeds\n2,Bob,York\n",
        "Customers\nid,name,city\n1,Ann,Leeds\n2,Bob,York\n",
        "Customers,,\n,,\nid,name,city\n1,Ann,Leeds\n2,Bob,York\n",
        "Customers, north\nMade on, 1 May\nid;name;city\n1;Ann;Leeds\n2;Bob;York\n",
        "Report,Customers\nDate,2024-01-31\nid,name,city\n1,Ann,Leeds\n2,Bob,York\n",
        "Customers, by city, north, 2024\n\nid,name,city\n1,Ann,Leeds\n2,Bob,York\n",
        "id,name,city\n1,Ann,Leeds\n\ufeffid,name,city\n2,Bob,York\n",
    ],
)
def test_layout_does_not_change_the_rows(read, text):
    table = read(text)
    assert (table.columns, table.rows, table.rejects) == (["id", "name", "city"], PEOPLE, [])


def test_raw_text_is_exact(read):
    cells = ["0033", "9e42", " x ", "", "NULL", '5" nail', '"Big" Joe', "#1", "x^"]
    assert read("a,b,c,d,e,f,g,h,i\n" + ",".join(cells) + "\n").cells == [cells]


def test_lines_count_titles_blank_rows_and_quoted_line_breaks(read):
    table = read('Customers\n\nid,"full\nname"\n1,"Ann\r\nLee"\n\n2,Bob,extra\n3,Cy\n')
    assert table.rows == [{"id": "1", "full\nname": "Ann\r\nLee"}, {"id": "3", "full\nname": "Cy"}]
    assert (table.lines, table.rejected_lines) == ([5, 9], [8])
    assert table.notes == ("Passed over the title above line 3.",)


def test_no_column_is_lost_to_its_header(read):
    table = read("Email,email ,Email,,^a.*$,*,tags[],Email_2\na,b,c,d,e,f,g,h\n")
    assert table.columns == [
        "Email",
        "email_2",
        "Email_3",
        "column_4",
        "(^a.*$)",
        "(*)",
        "tags()",
        "Email_2_2",
    ]
    assert table.cells == [list("abcdefgh")]


@pytest.mark.parametrize(
    "rows",
    [
        [["1", "Ann", "Leeds"], ["2", "Bob", "York"]],
        [["C-17", "Ann"], ["C-204", "Bob"]],
        [["Ann", "ann@example.com"]],
        [["ann@example.com"], ["bob@example.com"]],
        [["1", "", "", ""], ["2", "Bob", "York", "UK"], ["3", "Cy", "Hull", "UK"]],
        [["Ann", "UK"], ["Bob", "UK"], ["Cy", "UK"]],
    ],
)
def test_a_file_without_a_header_keeps_its_first_row(read, rows):
    table = read(written(rows))
    assert (table.columns[0], table.cells) == ("column_1", rows)


@pytest.mark.parametrize(
    "rows",
    [
        [["name", "2023", "2024"], ["Ann", "15", "17"]],
        [["col1", "col2"], ["val1", "val2"]],
        [["name", "city"], ["Ann", "Leeds"], ["Bob", "York"]],
        [["name", "", "city"], ["Ann", "Lee", "Leeds"], ["Bob", "Ray", "York"]],
        [["", "name"], ["0", "Ann"], ["1", "Bob"]],
        [["id", "", "age"], ["n/a", "Ann", "unknown"], ["2", "Bob", "40"], ["3", "Cy", "41"]],
        [["id", "tags"], ["1", "a|b|c"], ["2", "d|e|f"]],
    ],
)
def test_an_unusual_header_is_still_the_header(read, rows):
    table = read(written(rows))
    assert (table.cells, table.notes) == (rows[1:], ())


def test_a_blank_row_under_the_header_does_not_make_it_a_title(read):
    assert read("name,city\n\nAnn,Leeds\nBob,York\n").columns == ["name", "city"]


def test_rows_above_a_second_header_are_not_titles(read):
    assert read("id,name\n1,Ann\n\nID,Name\n2,Bob\n").cells[0] == ["1", "Ann"]


def test_export_details_as_wide_as_the_table_are_titles(read):
    assert read("Report,Customers\nDate,2024-01-31\n\nid,name\n1,Ann\n").rows == [{"id": "1", "name": "Ann"}]


def test_a_dos_end_mark_is_not_a_row(read):
    table = read(f"id,name,city\n{people(1, 20)}\x1a")
    assert (len(table.rows), table.rejects) == (20, [])


def test_decimal_commas_do_not_outvote_semicolons(read):
    assert read("width;height\n1,5;2,5\n3,5;4,5\n").cells == [["1,5", "2,5"], ["3,5", "4,5"]]


@pytest.mark.parametrize(
    "values", [["Ann", "Bob"], ["Lee, Ann", "Ray, Bob"], ["1,5", "2,5"], ["a", "b;c", "d"]]
)
def test_a_single_column_keeps_its_punctuation(read, values):
    assert read("\n".join(["value", *values])).rows == [{"value": value} for value in values]


def test_a_header_alone_is_one_empty_batch(read):
    table = read("id,name")
    assert (table.columns, table.rows, table.batches) == (["id", "name"], [], 1)


def test_rows_of_the_wrong_width_are_rejected_with_their_text(read):
    table = read("id,name,city\n1,Ann,Leeds\n7,Lee, Cy,Hull\n8,Di\n2,Bob,York\n")
    assert table.rows == PEOPLE
    assert [list(reject.values()) for reject in table.rejects] == [
        [
            3,
            "Too many cells: 4, where the table has 3 columns.",
            "7,Lee, Cy,Hull",
            ["7", "Lee", " Cy", "Hull"],
        ],
        [4, "Too few cells: 2, where the table has 3 columns.", "8,Di", ["8", "Di"]],
    ]


def test_a_shifted_row_is_rejected_even_if_its_last_cell_is_empty(read):
    assert read("id,name,city,fax\n1,Ann,Leeds,\n2,Ray, Bob,York,\n3,Cy,Hull,\n").rejected_lines == [3]


def test_short_rows_load_where_the_file_habitually_omits_empty_cells(read):
    table = read("id,name,city\n1,Ann\n2,Bob,York\n3,Cy\n4")
    assert table.cells == [["1", "Ann", ""], ["2", "Bob", "York"], ["3", "Cy", ""], ["4", "", ""]]


def test_a_row_of_totals_is_rejected_but_a_company_called_total_is_not(read):
    assert read("name,city,spend\nAcme,Hull,5\nTotal,,5\n").rejected_lines == [3]
    assert read("name,city,spend\nAcme,Hull,5\nTotal,Paris,5\n").lines == [2, 3]


@pytest.mark.parametrize("gap", [0, 1, 500])
@pytest.mark.parametrize(
    ("later", "name"),
    [("9,Di,Hull", "Di"), ('9,Di",Hull', 'Di"'), ('9,"Lee, Di",Hull', "Lee, Di"), ('9,"",Hull', "")],
)
def test_a_stray_quote_costs_only_its_own_row(read, gap, later, name):
    table = read(f'id,name,city\n1,"Cy,Hull\n{people(1, gap)}{later}\n{people(1, 2)}')
    assert (table.rejected_lines, table.rejects[0]["text"]) == ([2], '1,"Cy,Hull')
    assert [row["name"] for row in table.rows] == ["Ann"] * gap + [name, "Ann", "Ann"]


def test_a_stray_quote_in_the_header_swallows_nothing(read):
    assert read('id,"name,city\n1,Ann,Leeds\n2,Bob",York\n').lines == [2, 3]


def test_stray_quotes_on_neighbouring_rows_of_two_columns_swallow_nothing(read):
    table = read('id,name\n1,"Ann\n2,Bob"\n')
    assert (table.rejected_lines, table.cells) == ([2], [["2", 'Bob"']])


def test_a_footer_is_not_taken_for_truncation(read):
    assert read(f"id,name,city\n{people(1, 2)}End of report").rejected_lines == [4]


def test_stray_quotes_in_a_single_column_swallow_nothing(read):
    assert len(read('name\n"Cy\n' + "Ann\n" * 50 + 'Di"\n').rows) == 51


@pytest.mark.parametrize(
    "note",
    ["12 High St, Flat 2\n3 Mill Lane, Leeds", "a,b\nc,d", '{\n "a": 1,\n "b": 2\n}', "one\n\n\ntwo\n"],
)
@pytest.mark.parametrize("after", [[], ["UK"]])
def test_a_cell_of_several_lines_is_not_taken_for_rows(read, note, after):
    rows = [["1", note, *after], ["2", note, *after]]
    assert read(written([["id", "note", "land"][: len(rows[0])], *rows])).cells == rows


def test_rows_stay_whole_and_numbered_across_batches(read):
    table = read(f'id,name,city\n{people(2, 100_000)}0,"Cy\nLee",Hull\n0,too,many,cells\n0,Di,York\n')
    assert table.batches == 2
    assert table.cells[-2:] == [["0", "Cy\nLee", "Hull"], ["0", "Di", "York"]]
    assert (table.lines[-2:], table.rejected_lines) == ([100_001, 100_004], [100_003])


@pytest.mark.parametrize("ending", ["3,C", '3,Cy,"Hu', '3,"Cy\nLe'])
def test_a_file_cut_off_inside_its_last_row_is_refused(read, ending):
    with pytest.raises(InputError, match=r"people\.csv: it is truncated.* line 4"):
        read(f"id,name,city\n{people(1, 2)}{ending}")


def test_a_stray_quote_is_not_taken_for_truncation(read):
    assert read('id,name,city\n1,"Cy,Hull\n2,Bob,York').rejected_lines == [2]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_csv_module_writes_comes_back(read, seed):
    chance = random.Random(seed)
    pieces = ["a", "word", "7", " ", ", ", ";", "|", "\t", '"', "\n", "\r\n", "é", "李", "'", "\\"]
    header = ["id", *chance.sample(["name", "city", "note", "fax"], chance.randint(1, 4))]
    rows = [
        [str(number), *("".join(chance.choices(pieces, k=chance.randint(0, 5))) for _ in header[1:])]
        for number in range(chance.randint(1, 30))
    ]
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    table = read(written([header, *rows], delimiter=chance.choice(",;|\t"), quoting=quoting))
    assert (table.columns, table.cells, table.rejects) == (header, rows, [])


@pytest.mark.parametrize("seed", range(60))
def test_quotes_dropped_into_some_rows_leave_the_others_alone(read, seed):
    chance = random.Random(seed)
    rows = [[str(number), chance.choice(["Ann", "Bob Ray", ""]), "x", "Leeds"] for number in range(2, 60)]
    lines = [",".join(row) for row in rows]
    spoilt = chance.sample(range(len(rows)), 6)
    for position in spoilt:
        at = chance.randint(0, len(lines[position]))
        lines[position] = f'{lines[position][:at]}"{lines[position][at:]}'
    table = read("\n".join(["id,name,kind,city", *lines, ""]))
    assert sorted(table.lines + table.rejected_lines) == list(range(2, 60))
    assert all(row in table.cells for position, row in enumerate(rows) if position not in spoilt)


def test_a_tiny_file_can_omit_its_empty_cells_too(read):
    assert read("id,name,city\n1,Ann\n2,Bob").cells == [["1", "Ann", ""], ["2", "Bob", ""]]


def test_a_long_row_and_a_short_one_do_not_cancel_out(read):
    start = f"id,name,city\n{people(1, 20)}8,Di\n"
    assert read(f"{start}7,Lee,Cy,Hull\n").rejected_lines == [22, 23]
    assert read(f"{start}7,Cy,Hull,").rejected_lines == [22]


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee,Leeds\nBo Chan,York\n",
        "ANN LEE,LEEDS\nBO CHAN,YORK\n",
        "Zed Quill,Tarn\nYara Obuya,Ulverby\nKofi Asante,Tarn\n",
        "Zed Quill,Person\nObuya Mills,Company\n",
        "Quill Company,Leeds\nObuya Company,York\n",
    ],
)
def test_a_first_row_of_names_places_or_recurring_words_is_data(read, text):
    table = read(text)
    assert (table.lines[0], table.notes) == (
        1,
        ("Line 1 looks like data, not a header, so the columns are numbered.",),
    )


@pytest.mark.parametrize(
    "header",
    [
        "c1,c2",
        "Col 1,Field B",
        "xq,zv",
        "FLD_07,FLD_08",
        "wer,wo",
        "WER,WOHER",
        "Ad Soyad,Şehir",
        "姓名,城市",
        "Name,Haunt",
        "Pet name,Vet",
    ],
)
def test_a_cryptic_or_foreign_header_over_plain_words_is_the_header(read, header):
    table = read(f"{header}\nAnn Lee,Leeds\nBo Chan,York\n")
    assert (table.columns, table.notes) == (header.split(","), ())


def test_a_first_row_that_could_be_either_is_kept_with_a_note_that_gives_the_fix(read):
    table = read("Fruit,Tree\nApple,Oak\n")
    assert table.cells == [["Fruit", "Tree"], ["Apple", "Oak"]]
    assert "give --header" in table.notes[0]
    assert read("Name,Tree\nApple,Oak\n").cells == [["Apple", "Oak"]]


def test_only_the_columns_that_people_head_are_numbered(read):
    table = read("product,Ann Lee,total\nNail,3,4\n")
    assert (table.columns, table.rejects[0]["text"]) == (
        ["product", "column_2", "total"],
        "product,Ann Lee,total",
    )


@pytest.mark.parametrize(
    "header",
    [
        "id,Max Speed,Max Load",
        "id,Grant Scheme,Bill To",
        "id,Green Belt,Park Area",
        "id,mark,grant",
        "id,April,June",
        "id,2024-01,2024-02",
        "id,owner@odata.bind,logo@2x.png",
    ],
)
def test_headers_that_only_resemble_data_keep_their_names(read, header):
    table = read(f"{header}\n1,3,4\n")
    assert (table.columns, table.rejects) == (header.split(","), [])
