"""The lineage of values, and what each role sees of it."""

import json
import random

import polars as pl
import pytest
from click.testing import CliRunner

from clew import Mapping
from clew.cli import main
from clew.governance.access import Principal, Role
from clew.model.errors import ForbiddenError, InputError, NotFoundError
from tests.clues import clue, send
from tests.histories import load
from tests.hubs import CRM, data, person
from tests.test_docs import blocks

QUERY = """{ hub { lineage(entity: "%s") {
    name recipients { name }
    values { property value chosen rule reason edit recipients { kind name purpose properties first last }
        clues { source record id load loadedAt file sheet line column raw rules } }
} } }"""


def as_role(hub, role, purpose="support"):
    return hub.acting_as(Principal("someone", Role(role), purpose, "id"))


def rules(hub, name, property):
    return {own.value: (own.chosen, own.rule) for own in hub.lineage.trace(name, property).values}


def test_a_value_leads_to_its_cells_and_its_readers(people, tmp_path):
    person(as_role(people, "reader"), "crm:1", "birthDate")
    values = {value.property: value for value in people.lineage.trace("crm:1").values}
    billing, crm = values["birthDate"].clues
    assert (billing.source, billing.record, billing.column, billing.raw) == (
        "billing",
        "b1",
        "DOB",
        "17/03/1984",
    )
    assert (billing.file, billing.line, billing.load) == (str(tmp_path / "billing.csv"), 2, 1)
    assert billing.rules == ("cleaned as birth date", "dates read as day-first")
    assert int(crm.id) in people.storage.journal.state().clues("crm", pl.Series(["1"]))["clue"]
    assert [own.name for own in values["birthDate"].recipients] == ["someone"]
    assert values["email"].recipients == ()
    part = values["givenName"].clues[0]
    assert (part.column, part.raw, part.rules[0]) == ("Full Name", "ANNABEL OKONKWO", "taken out of name")


def test_a_clue_names_its_own_file_among_those_of_one_load(hub, write):
    header, *rows = CRM.splitlines(keepends=True)
    hub.ingest(
        write("a.csv", header + rows[0]), write("b.csv", header + rows[1] + rows[2]), source="crm", id="id"
    )
    send(hub, clue("9", values={"email": "nine@example.com"}))
    [filed], [sent] = (hub.lineage.trace(name, "email").values[0].clues for name in ("crm:3", "crm:9"))
    assert (filed.file[-5:], filed.line) == ("b.csv", 3)
    assert (sent.file, sent.raw) == (None, "nine@example.com")


def test_the_reason_is_the_rule_that_settled_it(hub):
    load(hub, "a", {0: "Leeds"})
    assert rules(hub, "a:0", "city") == {"Leeds": (True, "only")}
    load(hub, "b", {0: "York"})
    assert rules(hub, "a:0", "city") == {"York": (True, "recent"), "Leeds": (False, "recent")}
    load(hub, "c", {0: "Leeds"})
    assert rules(hub, "a:0", "city") == {"Leeds": (True, "frequent"), "York": (False, "frequent")}
    hub.extend("priority: [b]")
    assert rules(hub, "a:0", "city") == {"York": (True, "priority"), "Leeds": (False, "priority")}
    hub.restrict("b", ["privacy"])
    assert rules(hub, "a:0", "city") == {"Leeds": (True, "only"), "York": (False, "restricted")}
    offset = hub.edit("a:0", {"city": "Hull"})
    assert rules(hub, "a:0", "city")["Leeds"] == (False, "edit")
    assert hub.lineage.trace("a:0", "city").values[0].edit == offset
    hub.edit("a:0", {"city": ""})
    assert rules(hub, "a:0", "city")["Leeds"] == (False, "edit")


def test_reasons_agree_with_the_choices_of_random_entities(hub):
    """Only a property that follows another may be put down to that, which is where a mismatch would end."""
    draw = random.Random(3)
    cells = {
        "givenName": ["J", "John", "JOHN", "Jon", None],
        "email": ["a@example.com", "b@example.com", "no address", None],
        "birthDate": ["1980-01-02", "03/04/1980", "1981-12-30", None],
        "street": ["12 Mill Road", "12 Mil Rd", "3 Canal Walk", None],
        "city": ["Leeds", "York", None],
        "alias": ["Jo Bloggs", "Jack Sprat", None],
    }
    written = {"type": "Person", "id": "id", "identifiers": {"k": "id"}, "columns": {c: c for c in cells}}
    hub.extend("{priority: [d], types: {Person: {match: identifier}}}")
    for source in "abcd":
        rows = [{"id": str(n), **{c: draw.choice(own) for c, own in cells.items()}} for n in range(12)]
        hub.ingest(pl.DataFrame(rows), source=source, mapping=Mapping.from_data(written, ""), wait="entities")
    values = [value for n in range(12) for value in hub.lineage.trace(f"a:{n}").values]
    assert {value.property for value in values if value.rule == "follows"} == {"city"}
    seen = {value.rule for value in values}
    assert seen >= {"only", "invalid", "valid", "spelt", "priority", "frequent", "recent", "many"}
    assert all(own.column == value.property for value in values for own in value.clues)


@pytest.mark.parametrize("role", ["reader", "steward", "privacy", "admin"])
def test_raw_text_and_readers_are_for_those_who_oversee(people, role):
    person(people, "crm:1", "email")
    found = data(as_role(people, role), QUERY % "crm:1")["hub"]["lineage"]
    assert ("17/03/1984" in json.dumps(found)) == (role != "reader")
    assert (found["recipients"] is None) == (role == "reader")
    assert all(own["column"] and own["line"] for value in found["values"] for own in value["clues"])
    assert ("/" in found["values"][0]["clues"][0]["file"]) == (role != "reader")


def test_raw_text_keeps_its_masks_for_all_but_the_owner(hub):
    mapping = """{type: Person, id: id, computed: {digits: "replace(note, ' ', 'x')"},
        columns: {note: description, digits: occupation, mail: email}}"""
    rows = {"id": ["1"], "note": ["Paid by 4111 1111 1111 1111 today"], "mail": ["ANN@example.com"]}
    hub.ingest(pl.DataFrame(rows), source="crm", mapping=Mapping.from_yaml(mapping, ""))
    hub.set_purpose("support", "contract")
    [own] = hub.lineage.trace("crm:1", "description").values[0].clues
    assert (own.raw, own.rules[0]) == (rows["note"][0], "masked by a policy")

    def seen():
        values = data(as_role(hub, "admin"), QUERY % "crm:1")["hub"]["lineage"]["values"]
        return " ".join(f"{value['value']} {own['raw']}" for value in values for own in value["clues"])

    assert "1111" not in seen()
    assert "ANN@" in seen()
    hub.policies.set("email", "mask")
    assert "example.com" not in seen()


def test_a_loader_gets_no_lineage_and_a_wrong_name_is_refused(people):
    with pytest.raises(ForbiddenError):
        as_role(people, "ingest").lineage.trace("crm:1")
    with pytest.raises(NotFoundError):
        people.lineage.trace("crm:99")
    with pytest.raises(InputError, match="no property"):
        people.lineage.trace("crm:1", "shoe")


def test_a_restricted_source_leaves_no_trace(people):
    people.restrict("billing", ["privacy"])
    steward = as_role(people, "steward")
    assert "billing" not in json.dumps(data(steward, QUERY % "crm:1"))
    assert "billing" in json.dumps(data(as_role(people, "privacy"), QUERY % "crm:1"))
    with pytest.raises(NotFoundError):
        steward.lineage.trace("billing:b1")


def test_a_change_to_a_hidden_value_changes_no_lineage(hub):
    mapping = Mapping.from_yaml(
        "{type: Organization, id: id, columns: {n: name, p: {property: contact, kept: text}}}", ""
    )
    answers = []
    for contact in ("Annabel", "Bertram"):
        hub.ingest(
            pl.DataFrame({"id": ["1"], "n": ["Larch Mills"], "p": [contact]}), source="firms", mapping=mapping
        )
        answers.append(data(as_role(hub, "steward", "marketing"), QUERY % "firms:1"))
    assert answers[0] == answers[1]
    assert "Larch Mills" in json.dumps(answers[0])


def test_the_manuals_query_runs(people):
    [query] = blocks("docs/lineage.md", "graphql")
    assert data(people, query)["hub"]["lineage"]["values"]


def test_the_command_prints_it(people):
    def run(*arguments):
        result = CliRunner().invoke(main, ["lineage", *arguments, "--hub", str(people.folder)])
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "DOB = '17/03/1984': cleaned as birth date" in run("crm:1", "birthDate")
    [value] = json.loads(run("crm:1", "birthDate", "--json"))["values"]
    assert [own["kind"] for own in value["recipients"]] == ["owner"]
