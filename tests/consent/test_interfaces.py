import json

from click.testing import CliRunner

from clew.cli import main
from clew.governance.access import Principal, Role
from tests.consent.seeing import ANNABEL, emails
from tests.hubs import data, ids


def run(hub, *arguments, code=0):
    result = CliRunner().invoke(main, [*arguments, "--hub", str(hub.folder)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_the_command_line(loaded, tmp_path):
    terms = "--purpose", "marketing", "--properties", "email, city"
    granted = run(loaded, "consent", "grant", ids(loaded)["crm:1"], *terms, "--evidence", "form 7")
    assert "billing:b1  city, email" in granted.stdout
    assert "not declared" in granted.stderr
    run(loaded, "export", "entities", "--purpose", "marketing", "-o", str(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().count("@") == 1
    [statement] = json.loads(run(loaded, "consent", "show", "crm:1", "--json").stdout)["statements"]
    assert (statement["properties"], statement["evidence"]) == (["city", "email"], "form 7")
    loaded.split("crm:1")
    assert "crm:1" in run(loaded, "consent", "lapsed").stdout
    assert "none" in run(loaded, "consent", "withdraw", "crm:1", "--purpose", "marketing").stdout
    assert "lapsed" in run(loaded, "consent", "show", "crm:1").stdout
    assert "no record crm:99" in run(loaded, "consent", "withdraw", "crm:99", *terms, code=1).stderr


def test_graphql(loaded):
    officer = loaded.acting_as(Principal("an officer", Role.PRIVACY))
    grant = 'grantConsent(entity: "crm:1", purpose: "marketing", evidence: "form 7", expiresAt: "2999-01-01")'
    assert data(officer, f"mutation {{ {grant} {{ entity {{ name }} }} }}")["grantConsent"]["entity"]["name"]
    assert emails(loaded) == [ANNABEL]
    withdrawal = 'withdrawConsent(entity: "crm:1", purpose: "marketing", properties: ["email"])'
    data(officer, f"mutation {{ {withdrawal} {{ offset }} }}")
    assert emails(loaded) == []
    asked = """{ hub {
        consent(entity: "crm:1") { covers { basis properties } statements { who properties expiresAt } }
        lapsedGrants { offset }
    } }"""
    assert data(officer, asked)["hub"] == {
        "consent": {
            "covers": [{"basis": "CONSENT", "properties": "all but email"}] * 2,
            "statements": [
                {"who": "an officer", "properties": None, "expiresAt": "2999-01-01T00:00:00+00:00"},
                {"who": "an officer", "properties": ["email"], "expiresAt": None},
            ],
        },
        "lapsedGrants": [],
    }
    refused = loaded.acting_as(Principal("a steward", Role.STEWARD)).query(
        f"mutation {{ {grant} {{ offset }} }}"
    )
    assert refused["errors"][0]["extensions"]["code"] == "FORBIDDEN"
