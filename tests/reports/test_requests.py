"""Requests have a deadline, follow their person, and outlast that person's purge with nothing personal."""

import json
from datetime import date, timedelta

import pytest

from clew import Hub
from clew.model.errors import InputError
from clew.service.reports.requests import today
from tests.clues import clue, send
from tests.erasure.places import MARKER, catalogue_pages, places_with
from tests.erasure.test_servers import in_postgres
from tests.hubs import data, ids
from tests.keeping.keeping import needs


def by_id(hub):
    return {request.id: request for request in hub.reports.requests.list()}


def test_deadlines_go_by_calendar_months(loaded):
    requests = loaded.reports.requests
    for received, first, second, last in (
        ("2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30"),
        ("2023-11-30", "2023-12-30", "2024-01-30", "2024-02-29"),
    ):
        opened = requests.open("crm:1", "access", received=date.fromisoformat(received))
        later = (
            requests.extend(opened.id, why="many systems", months=1),
            requests.extend(opened.id, why="ill"),
        )
        assert [str(own.due) for own in (opened, *later)] == [first, second, last]
        with pytest.raises(InputError, match="which is the most"):
            requests.extend(opened.id, why="again")
    own = requests.open("crm:1", "other", received=date(2024, 1, 1), due=date(2024, 1, 15))
    assert requests.extend(own.id, why="many systems").due == date(2024, 3, 15)


def test_the_commands_track_them_and_refuse_what_makes_no_sense(loaded, run):
    def opened(*arguments):
        return json.loads(run("request", "open", *arguments, "--json").stdout)["id"]

    closed = opened("crm:3", "--kind", "objection")
    soon = opened(
        "crm:1", "--kind", "Access", "--due", today() + timedelta(3), "--reference", "case \x1b[31m7"
    )
    late = opened("crm:2", "--kind", "erasure", "--received", "2024-01-31")
    run("request", "close", closed, "--outcome", "refused", "--why", "no grounds")
    listed = json.loads(run("request", "list", "--json").stdout)
    assert [(own["id"], own["overdue"]) for own in listed] == [(late, True), (soon, False), (closed, False)]
    lines = run("request", "list").stdout.splitlines()
    assert ("OVERDUE" in lines[1], "3 days left" in lines[2], r"\x1b" in lines[2]) == (True, True, True)
    assert "2 open requests, 1 OVERDUE" in run("status").stdout

    for message, *arguments in (
        ("The kinds are", "open", "crm:1", "--kind", "sight"),
        ("no record crm:9", "open", "crm:9", "--kind", "access"),
        ("in the future", "open", "crm:1", "--kind", "access", "--received", "2999-01-01"),
        ("Check the year", "open", "crm:1", "--kind", "access", "--received", "0224-01-31"),
        ("no record", "open", "crm:\udcff", "--kind", "access"),
        ("within a year", "open", "crm:1", "--kind", "access", "--due", "2020-01-01"),
        ("2,000 characters", "open", "crm:1", "--kind", "access", "--reference", "\udcff"),
        ("needs a reason", "extend", soon, "--why", " "),
        ("1 or 2 months", "extend", soon, "--why", "many", "--months", 3),
        ("needs a reason", "close", soon, "--outcome", "refused"),
        ("was closed on", "close", closed),
        ("no request", "close", "r0"),
    ):
        assert message in run("request", *arguments, code=1).stderr
    assert json.loads(run("request", "list", "--json").stdout) == listed
    assert len(loaded.audit.entries(action="request")) == 4


def test_a_report_answers_the_request_of_whoever_has_its_record_now(loaded):
    opening = (
        'mutation { openRequest(entity: "billing:b1", kind: "access", received: "2024-01-31") { id due } }'
    )
    opened = data(loaded, opening)["openRequest"]
    id, other = opened["id"], loaded.reports.requests.open("billing:b1", "rectification").id
    extended = data(loaded, f'mutation {{ extendRequest(id: "{id}", why: "many") {{ due }} }}')
    assert (opened["due"], extended["extendRequest"]["due"]) == ("2024-02-29", "2024-04-30")
    loaded.split("billing:b1")
    loaded.merge("crm:2", "billing:b1")

    assert loaded.reports.make("crm:2", draft=True).answered == ()
    [unasked] = loaded.reports.make("crm:1").answered
    assert loaded.reports.make(ids(loaded)["crm:2"]).answered == (id,)
    listed = data(loaded, "{ hub { requests { id outcome daysLeft } } }")["hub"]["requests"]
    assert {own["id"]: own["outcome"] for own in listed} == {other: None, id: "answered", unasked: "answered"}
    closing = f'mutation {{ closeRequest(id: "{other}", outcome: "withdrawn") {{ outcome daysLeft }} }}'
    assert data(loaded, closing)["closeRequest"] == {"outcome": "withdrawn", "daysLeft": None}


def asked(hub):
    requests = hub.reports.requests
    erasure = requests.open("crm:zxqwv1", "erasure", reference="ticket-zxqwv")
    requests.extend(erasure.id, why="waiting-zxqwv")
    access = requests.open("billing:b1", "access", reference="letter-zxqwv")
    others = requests.open("crm:c2", "erasure", reference="case 12")
    requests.extend(others.id, why="Zelda Zxqwvsson must agree")
    return erasure.id, access.id, others.id


def test_a_purge_answers_it_and_leaves_nothing_personal_also_after_a_restore(planted, tmp_path):
    erasure, access, others = asked(planted)
    assert "documents" in places_with(planted)
    assert b"ticket-zxqwv" in catalogue_pages(planted)
    before = by_id(planted)
    planted.keeping.rotate_key()
    planted.keeping.backup(file := tmp_path / "hub.backup")
    with Hub(tmp_path / "before") as restored:
        restored.keeping.restore(file, **needs(planted))
        assert by_id(restored) == before

    purge = planted.erasure.purge("billing:b1", wait=False)
    assert MARKER not in repr([by_id(planted)[id] for id in (erasure, access)])
    planted.erasure.resume()
    after = by_id(planted)
    assert (after[erasure].outcome, after[erasure].purge, after[erasure].records) == (
        "answered",
        purge.id,
        (),
    )
    assert (after[access].closed, after[access].due) == (None, before[access].due)
    assert after[others] == before[others].changed(extended_why="")
    assert f"{erasure}, for erasure: answered by {purge.id}" in repr(planted.audit.entries())
    with Hub(tmp_path / "after") as restored:
        restored.keeping.restore(file, **needs(planted))
        assert (by_id(restored), places_with(restored)) == (after, set())

    planted.reports.requests.close(access, why="wrote to zxqwv")
    assert places_with(planted) == set()
    assert MARKER.encode() not in catalogue_pages(planted).lower()
    assert MARKER not in repr(planted.audit.entries()).lower()


def test_a_purge_of_a_part_leaves_the_request_open_with_the_rest(loaded):
    send(loaded, clue("1", "crm", {"first_name": "Annabel", "email": "annabel.okonkwo@example.com"}))
    loaded.settle()
    opened = loaded.reports.requests.open("crm:1", "erasure", reference="case 7")

    def left():
        [request] = loaded.reports.requests.list()
        return list(map(str, request.records)), request.reference, request.closed

    loaded.erasure.purge(clues=opened.clues[:1])
    assert left() == (["crm:1", "billing:b1"], "case 7", None)
    loaded.erasure.purge(records=["crm:1"])
    assert left() == (["billing:b1"], "case 7", None)
    loaded.erasure.purge(source="billing")
    assert left() == ([], "", None)


def test_they_are_sealed_and_purged_on_postgres(hub, plant, postgres, monkeypatch):
    monkeypatch.setenv("CLEW_DATABASE_URL", postgres.url)
    erasure, access, _ = asked(plant(hub))
    assert "ticket-zxqwv" not in "".join(in_postgres(postgres.url))
    assert "documents" in places_with(hub)
    assert hub.reports.make("crm:zxqwv1").answered == (access,)
    hub.erasure.purge("crm:zxqwv1")
    assert (by_id(hub)[erasure].outcome, places_with(hub)) == ("answered", set())
