"""One story of consent, told with different hidden values.

What is `secret` is never covered by the end, for the purpose `marketing`, which rests on consent, nor for
`support`, to which the same people have objected. All else is the same in every telling, ids included.
"""

import random
import re
import time
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest

from clew import Hub, Mapping
from clew.hub import identity
from tests.hubs import ids

PURPOSES = ("marketing", "support")
WORDS = ("azoth", "zqueb")
"""Each starts every secret of one telling. They sort before and after what shows."""
MARKER = re.compile("|".join(WORDS), re.IGNORECASE)
_DAY = timedelta(days=1)
_CONSENT = [
    {"column": "opposed", "purpose": "support", "at": "opposed_on"},
    *({"column": "all", "purpose": own, "at": "asked", "expires": "until"} for own in PURPOSES),
    *({"column": "some", "purpose": own, "at": "asked", "properties": ["name", "city"]} for own in PURPOSES),
]
_SAID = {"opposed": "no", "opposed_on": "2020-01-01", "asked": "2021-01-01"}
_PERSON = {name: name for name in ("givenName", "familyName", "email", "city", "occupation")}
_OTHER_TYPES = ("Thing", "Place", "Product", "Document")
_MAPPINGS = {
    "firms": {
        "type": "Organization",
        "columns": {"name": "name", "email": "email", "city": "city"},
        "edges": [{"type": "partOf", "column": "parent", "to": "firms"}],
    },
    "crm": {
        "type": "Person",
        "columns": _PERSON,
        "identifiers": {"member": "member", "mail": "email"},
        "edges": [
            {"type": "worksFor", "column": "firm", "to": "firms", "properties": {"role": "role"}},
            {"type": "reportsTo", "column": "boss", "to": "crm"},
            {"type": "relatedTo", "column": "friend", "to": "mail"},
        ],
    },
    "shop": {
        "type": "Person",
        "columns": _PERSON,
        "identifiers": {"member": "member", "card": "card"},
        "edges": [{"type": "locatedAt", "column": "firm", "to": "firms"}],
    },
    "news": {
        "type": "Person",
        "columns": {"id": "email", "city": "city"},
        "identifiers": {"member": "member"},
    },
    "rest": {
        "type": "Thing",
        "mixed": {"column": "kind", "values": {kind: kind for kind in _OTHER_TYPES}},
        "columns": {"url": "url"},
    },
    "orders": {
        "type": "Transaction",
        "columns": {"name": "name", "amount": "amount", "currency": "currency"},
        "edges": [{"type": "belongsTo", "column": "buyer", "to": "crm"}],
    },
}


@dataclass
class Cast:
    hub: Hub
    word: str
    blank: bool = False
    """It leaves out every secret but those that are `kept`."""
    moments: list[datetime] = field(default_factory=list)
    """One after each act."""
    ids: dict[str, str] = field(default_factory=dict)
    """Of every record that there ever was, the entity that it was last in."""

    def secret(self, tag, *, kept=False):
        return None if self.blank and not kept else f"{self.word}{tag}".title()

    def mail(self, tag, *, kept=False):
        return (local := self.secret(tag, kept=kept)) and f"{local.lower()}@{tag}.example"

    def unless_blank(self, value, other=None):
        """A secret that no word can mark, such as the id at the far end of an edge."""
        return other if self.blank else value

    def stranger(self, tag, *, kept=False, **cells):
        """A row of which every value is secret."""
        names = {
            name: self.secret(name[0] + tag, kept=kept)
            for name in ("givenName", "familyName", "city", "role")
        }
        ties = {"firm": self.unless_blank("acme"), "boss": self.unless_blank("ann", "bert" if kept else None)}
        return {
            "id": tag,
            "email": self.mail(tag, kept=kept),
            "card": self.secret(tag),
            **names,
            **ties,
            **cells,
        }

    def act_at(self, moment):
        return bisect_left(self.moments, moment)

    def did(self, *_):
        self.ids |= ids(self.hub)
        self.moments.append(datetime.fromtimestamp(time.time_ns() / 1e9, UTC))

    def load(self, source, *rows, **options):
        mapping = Mapping.from_data({"id": "id", "consent": _CONSENT, **_MAPPINGS[source]}, source)
        edges = (column for edge in mapping.edges for column in (edge.column, *edge.properties.values()))
        columns = [
            "id",
            *_SAID,
            "all",
            "some",
            "until",
            "kind",
            *mapping.columns,
            *mapping.identifiers.values(),
            *edges,
        ]
        frame = pl.DataFrame([_SAID | row for row in rows], dict.fromkeys(columns, pl.String))
        self.did(self.hub.ingest(frame, source=source, mapping=mapping, wait="entities", **options))


def told(folder, word, *, blank=False):
    """The story takes place a day ago, so that a grant can have expired since."""
    cast, now = Cast(Hub(folder), word, blank), time.time_ns
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identity, "os", SimpleNamespace(urandom=random.Random(0).randbytes))
        patch.setattr(time, "time_ns", lambda: now() - _DAY // timedelta(microseconds=1) * 1000)
        _tell(cast, (datetime.now(UTC) - _DAY / 2).isoformat())
    cast.did(cast.hub.settle())
    return cast


def _person(id, given, family, city, **cells):
    named = {"givenName": given, "familyName": family, "email": f"{id}@example.com"}
    return {"id": id, "member": id, "city": city, "all": "yes", **named, **cells}


def _tell(cast, expiry):
    hub, secret, stranger = cast.hub, cast.secret, cast.stranger
    hub.extend("priority: [crm]")
    hub.set_purpose("support", "contract")
    cast.load(
        "firms",
        {"id": "acme", "name": "Acme Anvils", "email": cast.mail("acme"), "city": secret("acme")},
        {"id": "bolt", "name": "Bolt Works", "city": "Hull", "all": "yes", "parent": "acme"},
        {"id": "cog", "name": "Cog Traders", "email": cast.mail("acme"), "parent": "absent"},
    )
    in_part = {"all": None, "some": "yes", "email": cast.mail("bert"), "occupation": secret("bert")}
    people = [
        _person("ann", "Annabel", "Okonkwo", "Leeds", firm="acme", role="Clerk", boss="never"),
        _person("bert", "Bertram", "Lindqvist", "York", firm="bolt", boss="ann", **in_part),
        _person("cecily", "Cecily", "Vandermolen", "Leeds", boss="bert", friend="ann@example.com"),
        _person("dmitri", None, "Halloran", "Hull", friend=f"{WORDS[0]}bert@bert.example"),
        _person("esme", "Esme", "Przybylski", "Bath", occupation="Farrier", firm="cog"),
        stranger("never", occupation=secret("never")),
        stranger("withdrawn", kept=True, all="yes"),
        stranger("expired", kept=True, all="yes", until=expiry),
        stranger("lapsed", member="lapsed"),
    ]
    cast.load("crm", *people, stranger("deleted", all="yes"))
    # These join people who have granted already.
    cast.load(
        "shop",
        stranger("cecily", member="cecily", occupation=secret("cecily")),
        stranger("dmitri", member="dmitri"),
        stranger("lapsed", member="lapsed"),
    )
    cast.load("news", {"id": "greta@example.com", "member": "greta", "city": "Ely", "all": "yes"})
    alone, joined = (cast.mail(tag, kept=True) for tag in ("alone", "joined"))
    cast.load("news", {"id": alone}, {"id": joined, "member": "greta"})
    cast.load(
        "orders",
        {"id": "o1", "amount": "12", "currency": "GBP", "buyer": "ann", "all": "yes"},
        {
            "id": "o2",
            "amount": cast.unless_blank("1", "99"),
            "currency": "GBP",
            "buyer": cast.unless_blank("ann"),
        },
        {"id": "o3", "amount": "30", "currency": "EUR", "buyer": "never", "all": "yes"},
        {"id": "o4", "name": secret("order")},
    )
    sites = {kind: cast.unless_blank(f"https://{cast.word}.example/{kind}") for kind in _OTHER_TYPES}
    cast.load("rest", *({"id": kind, "kind": kind, "url": url} for kind, url in sites.items()))
    cast.did(hub.merge("orders:o3", "orders:o4"))
    cast.did(hub.edit("crm:cecily", {"birthPlace": secret("edited", kept=True)}))
    for purpose in PURPOSES:
        cast.did(hub.consent.grant(cast.ids["crm:lapsed"], purpose, evidence="a form"))
        cast.did(hub.consent.withdraw("crm:withdrawn", purpose, evidence="a call"))
    cast.did(hub.split("shop:lapsed"))
    # The first two change only where secrets are told, and nothing of that shows.
    people[1] |= {"occupation": secret("promoted")}
    people[5] |= {"city": secret("moved")}
    people[4] |= {"city": "Leeds"}
    cast.load("crm", *people, snapshot=True)
