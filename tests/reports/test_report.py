"""A report has all that is held on one person, and nothing of anyone else or of a restricted source."""

import json
import re
from datetime import timedelta
from html.parser import HTMLParser

import pytest

from clew import Hub, Mapping
from clew.governance.access import TOKEN_ROLES, Principal, Role
from clew.model.errors import ForbiddenError, InputError, NotFoundError
from clew.service.reports.document import WITHHELD
from tests.clues import clue, delete, send
from tests.governance.test_restricted import SECRETS, WATCHLIST, as_role
from tests.governance.test_roles import is_allowed
from tests.hubs import BILLING, CRM, data, ids

CARD = "4111 1111 1111 1111"


def report(hub, name, **options):
    return json.loads(hub.reports.make(name, draft=True, **options).json())


def states(document):
    return {f"{record['source']}:{record['id']}": record["state"] for record in document["records"]}


def refusal(hub, name):
    with pytest.raises(NotFoundError) as error:
        hub.reports.make(name)
    return str(error.value)


def timeless(document):
    return re.sub(r'"\d{4}-\d\d-\d\dT[^"]+"', "TIME", json.dumps(document | {"id": None}))


def test_it_has_values_past_and_deleted_records_decisions_sources_purposes_and_recipients(planted, run):
    hub = planted
    hub.set_purpose("marketing", "consent")
    hub.erasure.retain("billing", timedelta(days=90))
    hub.erasure.hold("case-1", sources=["crm"])
    send(hub, clue("s1", "shop", {"name": "Zelda Zxqwvsson", "email": "zelda.zxqwvsson@example.com"}))
    hub.edit("crm:zxqwv1", {"city": "York"})
    assert ids(hub)["shop:s1"] == ids(hub)["crm:zxqwv1"]
    send(hub, delete("s1", "shop"))
    hub.settle()
    token = hub.tokens.create("helpdesk", "reader", purpose="support")
    data(hub.tokens.sign_in(token), "{ people { nodes { email } } }")

    found = json.loads(run("report", "shop:s1").stdout)
    assert (found["id"], found["name"]) == (ids(hub)["crm:zxqwv1"], "Zelda Zxqwvsson")
    cities = [
        (v["value"], v["chosen"], v["edited"], v["records"])
        for v in found["values"]
        if v["property"] == "city"
    ]
    assert cities == [("York", True, True, []), ("Leeds", False, False, [{"source": "crm", "id": "zxqwv1"}])]
    assert states(found) == {"billing:b1": "current", "crm:zxqwv1": "current", "shop:s1": "deleted"}
    _, crm, shop = found["records"]
    assert [(c["current"], c["values"]["note"]) for c in crm["clues"]] == [
        (True, "zxqwv note"),
        (False, "old zxqwv"),
    ]
    assert [(c["deleted"], c["values"].get("name")) for c in shop["clues"]] == [
        (True, None),
        (False, "Zelda Zxqwvsson"),
    ]
    assert [line["text"][:8] for line in found["quarantined"]] == ["b3,ZELDA"]
    assert [(d["values"], d["why"]) for d in found["decisions"]] == [
        ({"occupation": "Zxqwv keeper"}, "Zelda Zxqwvsson rang"),
        ({"city": "York"}, ""),
    ]
    assert [(e["type"], e["other_type"], e["other_name"]) for e in found["edges"]] == [
        ("reportsTo", "Person", None)
    ]
    assert [(s["name"], s["retention"], s["legal_hold"]) for s in found["sources"]] == [
        ("billing", {"days": 90, "since": "deleted"}, False),
        ("crm", None, True),
        ("shop", None, False),
    ]
    assert [(p["name"], p["basis"], p["used"]) for p in found["purposes"]] == [
        ("marketing", "consent", False),
        ("support", "contract", True),
    ]
    assert [(c["purpose"], c["state"]) for c in found["consent"]] == [("marketing", "none")]
    [helpdesk] = (own for own in found["recipients"] if own["kind"] == "token")
    assert (helpdesk["name"], helpdesk["purpose"], helpdesk["properties"]) == (
        "helpdesk",
        "support",
        ["email"],
    )
    assert not re.search("bertram|cecily|dmitri", json.dumps(found), re.IGNORECASE)
    assert states(found).keys() == {
        f"{s}:{id}" for s, id, *_ in hub.erasure.preview("shop:s1").records.rows()
    }


def test_old_ids_and_people_who_are_deleted_undone_or_stopped_have_one(loaded, write):
    before = ids(loaded)
    loaded.merge("crm:2", "crm:3")
    assert states(report(loaded, before["crm:2"])) == states(report(loaded, before["crm:3"]))
    assert [own["kind"] for own in report(loaded, "crm:3")["decisions"]] == ["merge"]

    send(loaded, delete("b2", "billing"))
    gone = report(loaded, before["billing:b2"])
    assert (states(gone), gone["values"]) == ({"billing:b2": "deleted"}, [])
    assert "DMITRI HALLORAN" in loaded.reports.make("billing:b2").html()

    loaded.ingest(write("leads.csv", f"id,name,notes\nl1,Edith Marsh,paid with card {CARD}\n"))
    loaded.undo()
    undone = report(loaded, "leads:l1")
    assert states(undone) == {"leads:l1": "undone"}
    assert undone["records"][0]["clues"][0]["values"]["notes"] == "paid with card [masked card]"
    assert CARD in json.dumps(report(loaded, "leads:l1", unmasked=True))

    loaded.policies.set("card", "stop", source="tickets")
    loaded.erasure.hold("case-1", sources=["tickets"])
    send(loaded, clue("t1", "tickets", notes=f"my card is {CARD}"))
    assert states(report(loaded, "crm:1"))["tickets:t1"] == "stopped"
    assert CARD not in loaded.reports.make("tickets:t1").html()


def test_it_has_nothing_of_other_people(hub, write):
    staff = (
        "email,name,boss\n"
        "ann.okonkwo@example.com,Ann Okonkwo,bertram@example.org\n"
        "bertram@example.org,Bertram Lindqvist,\n"
        "cecily@example.net,Cecily Moss,ann.okonkwo@example.com\n"
        "namesake@example.net,Ann Okonkwo,,a cell too many\n"
    )
    mapping = """{type: Person, id: email, columns: {email: email, name: name, boss: description},
    edges: [{type: reportsTo, column: boss, to: staff}]}"""
    hub.ingest(write("staff.csv", staff), mapping=Mapping.from_yaml(mapping, ""))
    ann, cecily = "staff:ann.okonkwo@example.com", "staff:cecily@example.net"
    hub.merge(cecily, ann, why="Cecily said so")
    hub.edit(cecily, {"occupation": "Beekeeper"})
    hub.reports.requests.open(cecily, "objection", reference="from Cecily")
    hub.split(cecily, why="Cecily is her sister")

    made = hub.reports.make(ann)
    assert not re.search("bertram|cecily|beekeeper|namesake", made.json() + made.html(), re.IGNORECASE)
    assert made.document.records[0].clues[0].values["boss"] == WITHHELD
    assert [own.kind for own in made.document.decisions] == ["merge", "split"]
    assert sorted(edge.direction for edge in made.document.edges) == ["in", "out"]
    assert made.notes[0].startswith("Left out 1 quarantined line ")
    assert "Beekeeper" in hub.reports.make(cecily).html()


def test_a_quarantined_row_is_given_masked_and_only_if_it_is_theirs_alone(hub, write):
    rows = (
        "id,name,email,notes\n"
        "1,Ann Okonkwo,ann.okonkwo@example.com,\n2,Bo Li,bo@example.com,\n3,Cy Tan,cy@example.com,\n"
        f"4,Ann Okonkwo,ann.okonkwo@example.com,{CARD},x\n"
        "5,Cecily Moss,cecily@example.net,ask ann.okonkwo@example.com,x\n"
        "6,Ann Okonkwo,namesake@example.net,,x\n"
    )
    logins = "id,name,email,password\n7,Di Ray,di@example.com,a1\n"
    logins += "8,Ann Okonkwo,ann.okonkwo@example.com,hunter2,x\n"
    hub.ingest(write("crm.csv", rows), write("logins.csv", logins))
    made = hub.reports.make("crm:1")
    assert [line.text for line in made.document.quarantined if line.source == "crm"] == [
        "4,Ann Okonkwo,ann.okonkwo@example.com,[masked card],x"
    ]
    assert "hunter2" not in made.json()
    assert "hunter2" in hub.reports.make("crm:1", unmasked=True).json()
    assert made.notes[0].startswith("Left out 2 quarantined lines")


def test_a_restricted_source_changes_nothing_in_the_document(hub, write, tmp_path, run):
    def load(own, watched):
        own.ingest(write("crm.csv", CRM), write("billing.csv", BILLING))
        if watched:
            own.restrict("watchlist", ["privacy"])
            own.ingest(
                write(
                    "watchlist.csv", f"{WATCHLIST}w3,Annabel,Okonkwo,annabel.okonkwo@example.com{',' * 9}x\n"
                )
            )
            own.merge("watchlist:w1", "watchlist:w2")
            own.undo()
        own.edit("crm:1", {"city": "York"}, why="She is on the Watchlist" * watched)
        officer = own.tokens.sign_in(own.tokens.create("dpo", "privacy"))
        data(officer, "{ people { nodes { values { property value } } } }")
        own.links()

    load(hub, True)
    with Hub(tmp_path / "plain") as plain:
        load(plain, False)
        expected = timeless(report(plain, "crm:1"))
    ran = run("report", "watchlist:w1", "--draft")
    assert timeless(json.loads(ran.stdout)) == expected
    assert "Withheld 1 record of the restricted source watchlist." in ran.stderr
    assert "wording that name the restricted source watchlist" in ran.stderr

    admin, hidden = as_role(hub, "admin"), ids(hub)["watchlist:w2"]
    assert as_role(hub, "privacy").reports.make("crm:1").notes
    made = admin.reports.make("crm:1")
    assert not made.notes
    assert not SECRETS.search(made.json() + made.html())
    for name, unknown in ((hidden, "e0"), ("watchlist:w1", "nowhere:w1")):
        assert refusal(admin, name).replace(name, unknown) == refusal(admin, unknown)

    seen = admin.reports.requests.list(), admin.audit.entries()
    empty = hub.reports.make(hidden)
    assert not any(value for name, value in empty.document if name != "made_at")
    assert "nothing to report" in empty.html()
    assert (admin.reports.requests.list(), admin.audit.entries()) == seen
    with pytest.raises(NotFoundError):
        admin.reports.requests.close(*empty.answered)

    send(hub, delete("1", "crm"), delete("b1", "billing"))
    left = report(hub, "crm:1")
    assert (left["type"], left["name"], left["values"]) == ("Person", None, [])
    assert "email" in left["recipients"][0]["properties"]
    assert not SECRETS.search(json.dumps(left))


def test_a_column_that_points_at_a_restricted_record_is_not_there(hub, write):
    hub.restrict("watchlist", [])
    mapping = """{type: Person, id: id, columns: {name: name, flag: description},
    edges: [{type: relatedTo, column: flag, to: watchlist}]}"""
    hub.ingest(write("crm.csv", "id,name,flag\n1,Ann Moss,wl-77\n"), mapping=Mapping.from_yaml(mapping, ""))
    found = report(hub, "crm:1")
    assert found["edges"] == []
    assert not re.search("wl-77|flag", json.dumps(found))


def test_it_is_for_officers_is_audited_and_counts_as_a_read(loaded, tmp_path):
    def allowed(call):
        callers = {role: loaded.acting_as(Principal("x", Role(role), "support")) for role in TOKEN_ROLES}
        return {role for role, own in callers.items() if is_allowed(lambda own=own: call(own.reports))}

    loaded.set_purpose("support", "contract")
    for call in (
        lambda reports: reports.make("no:1"),
        lambda reports: reports.requests.open("no:1", "access"),
        lambda reports: reports.requests.list(),
        lambda reports: reports.requests.extend("r0", why="many"),
        lambda reports: reports.requests.close("r0"),
    ):
        assert allowed(call) == {"privacy", "admin"}
    assert not allowed(lambda reports: reports.make("crm:1", unmasked=True))
    assert not allowed(lambda reports: reports.write("crm:1", tmp_path / "report.json"))
    with pytest.raises(ForbiddenError, match="may not act as a privacy officer"):
        as_role(loaded, "privacy", "marketing").reports.make("crm:1")

    officer = loaded.tokens.sign_in(loaded.tokens.create("dpo", "privacy"))
    made = data(officer, 'mutation { report(entity: "crm:1") { document page notes answered } }')["report"]
    assert made["document"]["name"] in made["page"]
    [entry] = loaded.audit.entries(action="report")
    assert (entry.who, entry.detail) == ("dpo", f"on {made['document']['id']}")
    [reader] = report(loaded, "crm:1")["recipients"]
    assert (reader["name"], "birthDate" in reader["properties"]) == ("dpo", True)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text


def test_the_page_is_one_private_file_in_which_markup_stays_text(hub, run, tmp_path):
    markup = '</td><script src="x.js"></script><img src=x onerror=alert(1)>{{ 7 * 7 }}'
    send(hub, clue(f"1{markup}", "crm", {"name": "Ann Moss", "notes": markup, markup: "unmapped"}))
    name = f"crm:1{markup}"
    hub.edit(name, {"occupation": markup}, why=markup)
    hub.reports.requests.open(name, "access", reference=markup)

    for bad in ("report.pdf", "nowhere/report.html"):
        with pytest.raises(InputError):
            hub.reports.write(name, tmp_path / bad)
    run("report", name, "-o", tmp_path / "report.json", "--format", "html", code=2)
    assert not hub.reports.requests.list()[0].closed

    file = tmp_path / "report.html"
    assert run("report", name, "-o", file).stdout == ""
    assert file.stat().st_mode & 0o777 == 0o600
    page = Page(file.read_text())
    assert page.text.count(markup) >= 6
    assert page.tags.isdisjoint({"script", "img", "link"})
    assert all(value.startswith("#") for key, value in page.attributes if key in ("href", "src"))
    assert any(value.startswith("default-src 'none'") for key, value in page.attributes if key == "content")
    assert run("report", name, "--format", "html").stdout.startswith("<!DOCTYPE html>")
    run("report", name, "-o", file := tmp_path / "report.json")
    assert json.loads(file.read_text())["name"] == "Ann Moss"


def test_it_has_every_grant_and_withdrawal_but_those_of_a_restricted_source(hub, write):
    hub.restrict("watch", [])
    hub.set_purpose("research")
    hub.ingest(write("crm.csv", CRM), write("billing.csv", BILLING), write("watch.csv", WATCHLIST))
    hub.consent.withdraw("watch:w1", "profiling", evidence="A tip")
    hub.consent.grant("crm:1", "surveys", given="2020-01-01", expires="1y")
    hub.consent.grant("billing:b1", "offers")
    send(hub, delete("b1", "billing"))
    hub.consent.withdraw("crm:1", "marketing", evidence=f"<b>A call</b> {CARD}")
    hub.consent.grant("crm:1", "marketing", evidence="As watch has it")
    hub.consent.withdraw("crm:1", "marketing", properties=["phone"])
    merge = hub.merge("crm:1", "crm:2")
    hub.consent.grant("crm:2", "another")
    hub.undo(merge)
    told = report(hub, "crm:1")["consent"]
    assert [(own["purpose"], own["state"], own["properties"], own["evidence"]) for own in told] == [
        ("marketing", "withdrawn", ["phone"], ""),
        ("marketing", "granted", None, ""),
        ("marketing", "withdrawn", None, "<b>A call</b> [masked card]"),
        ("offers", "ended", None, ""),
        ("research", "none", None, ""),
        ("surveys", "expired", None, ""),
    ]
    assert "&lt;b&gt;A call" in hub.reports.make("crm:1", draft=True).html()
