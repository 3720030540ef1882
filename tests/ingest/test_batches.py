"""The reader of batches, which cuts plain lines in bulk and decodes the rest one by one."""

import json
import random

import pytest

from clew.ingest.batches import read_batch
from clew.model.errors import InputError
from tests.clues import body, clue, delete

SOUND = [
    '{"source":"a","id":"1","values":{"name":"Ann {Lee}","sum":1.50,"tags":["x",{"k":1e3}]}}',
    '{ "values" : {"name": "\\u00e9\\"}", "values": {"id": null}}, "id": 7, "source": "b", "position": 3 }',
    '{"source":"a","id":"é:2","deleted":true,"validFrom":"2020-01-01","type":null}',
    '{"source":"a","deleted":false,"values":{"name":"Bo"},"id":"3","observedAt":"2020-01-01T10:00:00+02:00"}',
]
PIECES = [
    *'{}[]",:\\ -.0e\t\x00é',
    "null",
    "true",
    '"id":"9",',
    '"values":{},',
    "\\ud800",
    ',"deleted":true',
    "}}",
]


def outcome(lines):
    batch = read_batch(lines)
    found = dict(batch.strays[["line", "reason"]].rows())
    for source, sent in batch.sources.items():
        rows, rejects = sent.arrival.rows, sent.arrival.rejects
        assert sent.lines["line"].to_list() == rows["line"].to_list()
        for row in rows.iter_rows(named=True):
            assert row["line"] not in found
            found[row["line"]] = (source, {key: value for key, value in row.items() if value is not None})
        found |= dict(rejects[["line", "reason"]].rows())
    return found


@pytest.mark.parametrize("copies", [1, 300])
def test_numbers_stay_as_they_were_spelt(copies):
    spelt = ["1.50", "1e3", "-0", "12345678901234567890123", "0.1000000000000000055", "true"]
    members = ", ".join(f'"c{n}": {text}' for n, text in enumerate(spelt))
    lines = (f'{{"source": "a", "id": {n}.0, "values": {{{members}}}}}' for n in range(copies))
    rows = read_batch(body(*lines)).sources["a"].arrival.rows
    assert rows.drop("line", "deleted").rows() == [(f"{n}.0", *spelt) for n in range(copies)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_windows_encodings_and_line_ends_read_alike(encoding, end):
    plain = body(clue(city="Köln"), delete("18"))
    assert outcome(plain.decode().replace("\n", end).encode(encoding)) == outcome(plain)


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda clues: json.dumps(clues, indent=2),
        lambda clues: "\r\n".join(json.dumps(each, indent=2) for each in clues),
        lambda clues: "".join(map(json.dumps, clues)),
        lambda clues: "".join(f"{json.dumps(each)},\n" for each in clues),
    ],
    ids=["array", "indented array", "as jq prints", "as curl -d sends", "with commas"],
)
def test_json_that_is_not_a_clue_a_line_reads_alike(written, count):
    clues = [clue(city="} {", tags=["a"]), *(delete(str(n or " ")) for n in range(count - 1))]
    assert outcome(written(clues).encode()) == outcome(body(*clues))


@pytest.mark.parametrize("first", ["{", '{"source": "crm", "id"', '["a"]', "[1", "source,id"])
def test_a_bad_first_line_is_one_bad_line(first):
    good = [] if first == "{" else [clue()]
    read = outcome(body(first, *good))
    assert [isinstance(line, str) for _, line in sorted(read.items())] == [True, *(False for _ in good)]


@pytest.mark.parametrize("seed", range(2))
def test_damage_to_an_indented_array_never_loads_a_clue_that_it_does_not_hold(seed):
    chance, whole = random.Random(seed), json.dumps([json.loads(line) for line in SOUND], indent=1)
    refusals = 0
    for _ in range(60):
        at = chance.randrange(2, len(whole))
        text = whole[:at] + chance.choice(PIECES) + whole[at + chance.choice([0, 1, 4]) :]
        try:
            assert sorted(outcome(text.encode())) == [1, 2, 3, 4]
        except InputError:
            refusals += 1
            with pytest.raises(json.JSONDecodeError):
                json.loads(text, strict=False)
    assert 10 < refusals < 55


def test_each_source_has_its_own_columns():
    batch = read_batch(body(clue(source="a", values={"Name": "x"}), clue(source="b", values={"name": "y"})))
    assert [sent.arrival.columns for sent in batch.sources.values()] == [("Name",), ("name",)]


def damaged(chance):
    line = chance.choice(SOUND)
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(line))
        line = line[:at] + chance.choice(["", *PIECES]) + line[at + chance.choice([0, 0, 1, 4]) :]
    return line


@pytest.mark.parametrize("seed", range(4))
def test_damaged_lines_are_all_accounted_for_and_read_alike_either_way(seed, monkeypatch):
    chance = random.Random(seed)
    lines = [damaged(chance) for _ in range(400)]
    in_bulk = outcome(body(*lines))
    monkeypatch.setattr("clew.ingest.envelopes._FEW_LINES", len(lines))
    singly = outcome(body(*lines))
    assert sorted(in_bulk) == sorted(singly) == list(range(1, 401))
    sound = {number: read for number, read in in_bulk.items() if not isinstance(read, str)}
    assert sound == {number: read for number, read in singly.items() if not isinstance(read, str)}
    assert 100 < len(sound) < 350
    for number, (source, row) in sound.items():
        said = json.loads(lines[number - 1], strict=False, parse_int=str, parse_float=str)
        assert (source, row["id"]) == (said["source"], said["id"].strip())


@pytest.mark.parametrize("seed", range(2))
def test_no_damage_gets_past_the_reader_to_break_the_hub(hub, seed):
    chance = random.Random(seed)
    for _ in range(12):
        lines = bytearray(body(*(damaged(chance) for _ in range(chance.randint(1, 6)))))
        lines[chance.randrange(len(lines))] = chance.randrange(140)
        try:
            counts = hub.send_clues(bytes(lines)).counts
        except InputError:
            continue
        assert counts.received == counts.accepted + counts.unchanged + counts.quarantined > 0
    hub.settle()
    assert hub.verify() == []
