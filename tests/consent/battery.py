"""Many requests about the cast, and their responses in a form that two tellings can share."""

import asyncio
import base64
import json
import re
from datetime import datetime

from clew.model.errors import ClewError
from tests.consent.cast import WORDS

PERSON = "... on Person { givenName familyName email city occupation birthPlace }"
VALUE = "property value chosen valid edited records { source id }"
OWN = f"""id type name version {PERSON} records {{ source id }} identifiers {{ identifier value }}
    values {{ {VALUE} }} edges {{ type direction properties placeholder {{ value }} node {{ id name }} }}"""
WHOLE = f"""{OWN} values {{ addedIn {{ version }} }}
    neighbours(depth: 3) {{ totalCount reached {{ distance via node {{ id }} }} }}
    ancestors {{ nodes {{ id }} }} descendants {{ nodes {{ id }} }}"""
HISTORY = f"""history {{ version change recordedAt mergedInto added {{ {VALUE} }} removed {{ {VALUE} }}
    chosen {{ property before after }} joined {{ source id }} left {{ source id }} entity {{ name }} }}"""
PAGE = "totalCount nodes { id name } pageInfo { hasNextPage endCursor }"
FACETS = 'facets(by: ["name", "city", "email"]) { property values { value count } }'
EVENT = f"kind id type mergedInto recordedAt cursor entity {{ id name {PERSON} }}"
WORD = WORDS[0]
TEXTS = [
    *(
        WORD,
        f"{WORD}cwithdrawn",
        f"{WORD}cwithdarwn",
        f"{WORD}gcecily",
        f"{WORD}bert",
        f"{WORD}edited",
        "example",
    ),
    *(f"{WORD}bert@bert.example", f"{WORD}joined@joined.example", f"halloran {WORD}", "ann@example"),
    *("leeds", "york", "hull", "okonkwa", "halloran", "a", "gbp", "o3"),
]
FILTERS = [
    *({name: {"startsWith": WORD}} for name in ("name", "email", "city", "occupation")),
    *({name: {"isNull": True}} for name in ("name", "givenName", "email", "occupation")),
    {"city": {"lt": "M"}},
    {"not": {"city": {"eq": "Leeds"}}},
    {"or": [{"search": WORD}, {"search": "leeds"}]},
    {"edges": {}},
    {"edges": {"type": "locatedAt"}},
    {"edges": {"type": "worksFor", "node": {"name": {"eq": "Acme Anvils"}}}},
    {"edges": {"direction": "IN", "node": {"city": {"startsWith": WORD}}}},
    {"not": {"edges": {"node": {"edges": {"type": "reportsTo"}}}}},
]
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(\+00:00|Z)")
_CURSOR = re.compile(r'(?<=ursor": ")[^"]+')


def of_the_present(cast):
    """By name, each request with its variables."""
    every = json.dumps(sorted(set(cast.ids.values())))
    yield "entities", f"{{ entities(ids: {every}) {{ {WHOLE} }} }}", {}
    for text in TEXTS:
        yield (
            f"search {text}",
            f"query ($t: String!) {{ search(text: $t) {{ {PAGE} {FACETS} }} }}",
            {"t": text},
        )
    for where in FILTERS:
        yield f"list {where}", f"query ($w: PersonFilter) {{ people(where: $w) {{ {PAGE} }} }}", {"w": where}
    for key in ("name", "email", "city"):
        order = f"orderBy: [{{key: {key}, direction: DESC}}]"
        yield f"sort {key}", f"{{ people({order}, first: 7) {{ {PAGE} {FACETS} }} }}", {}
    for arguments in (
        'type: "Person", groupBy: ["city", "occupation"]',
        'type: "Organization", groupBy: ["email"]',
        'type: "Organization", where: {edges: {type: "locatedAt"}}',
        'type: "Transaction", groupBy: ["currency", "name"], over: "amount"',
    ):
        yield arguments, f"{{ aggregate({arguments}) {{ keys count sum min max }} }}", {}
    for arguments in (
        f'type: "Person", record: {{familyName: "{WORD}fnever", email: "{WORD}never@never.example"}}',
        f'type: "Person", record: {{name: "Bertram Lindqvist", email: "{WORD}bert@bert.example"}}',
        f'type: "Person", record: {{name: "Cecily Vandermolen", city: "{WORD}ccecily"}}',
        'type: "Organization", record: {name: "Acme Anvils"}',
        f'type: "Organization", record: {{name: "Acme Anvils", city: "{WORD}acme"}}',
    ):
        yield f"match {arguments}", f"{{ match({arguments}) {{ probability entity {{ id }} }} }}", {}
    for name in (f"news:{WORD}alone@alone.example", f"news:{WORD}joined@joined.example", "crm:cecily"):
        traced = "name values { property value chosen rule reason edit clues { source record id raw line } }"
        yield f"lineage {name}", f'{{ hub {{ lineage(entity: "{name}") {{ {traced} }} }} }}', {}
        yield f"explain {name}", f'{{ explain(one: "{name}") {{ probability weights {{ values }} }} }}', {}
        yield f"path {name}", f'{{ shortestPath(from: "{name}", to: "firms:bolt") {{ nodes {{ id }} }} }}', {}
    for arguments in (
        f'source: "news", sourceId: "{WORD}joined@joined.example"',
        *(f'identifier: "mail", value: "{WORD}{tag}@{tag}.example"' for tag in ("bert", "never", "expired")),
        f'identifier: "card", value: "{WORD.title()}cecily"',
    ):
        yield arguments, f"{{ entity({arguments}) {{ id }} }}", {}


def of_the_past(cast):
    every = json.dumps(sorted(set(cast.ids.values())))
    yield "history", f"{{ entities(ids: {every}) {{ {HISTORY} }} }}", {}
    for argument, acts in (("asOf", (1, -2)), ("validAt", (2, -1))):
        for act in acts:
            time = f'{argument}: "{cast.moments[act].isoformat()}"'
            yield f"{argument} {act}", f"{{ entities(ids: {every}, {time}) {{ {OWN} }} }}", {}
    changes = f'changes(after: "start", where: $w, first: 200) {{ cursor hasMore events {{ {EVENT} }} }}'
    for where in (None, {"or": [*FILTERS[:4], FILTERS[10]]}, FILTERS[13]):
        yield f"events {where}", f"query ($w: EntityFilter) {{ hub {{ {changes} }} }}", {"w": where}


def responses(cast, caller, *batteries):
    asked = (request for battery in batteries for request in battery(cast))
    return {name: comparable(cast, caller.query(query, variables)) for name, query, variables in asked}


def from_python(cast, caller):
    def outcome(call):
        try:
            return call()
        except ClewError as error:
            return repr(error)

    calls = {
        "entities": lambda: caller.entities().to_dicts(),
        "columns": lambda: caller.entities("Person", FILTERS[4]).schema.to_python(),
        "changes": lambda: [vars(event) for event in caller.changes(after="start", first=200).events],
        "explain": lambda: caller.explain("crm:ann", "crm:never"),
    }
    return {name: comparable(cast, {"data": outcome(call)}) for name, call in calls.items()}


def pushed(caller, query, variables, count):
    """A subscription's first responses."""

    async def taken():
        stream = caller.subscribe(query, variables)
        found = [await anext(stream) for _ in range(count)]
        await stream.aclose()
        return found

    return asyncio.run(asyncio.wait_for(taken(), 120))


def comparable(cast, response):
    """A time becomes the number of its act, a cursor loses the hub's epoch, and a step its duration."""

    def opened(cursor):
        kind, _, position = base64.urlsafe_b64decode(cursor[0]).decode().split(":", 2)
        return f"{kind} {position}"

    text = _CURSOR.sub(opened, json.dumps(response, default=str))
    found = json.loads(_TIME.sub(lambda time: str(cast.act_at(datetime.fromisoformat(time[0]))), text))
    for step in found.get("extensions", {}).get("plan", ()):
        del step["ms"]
    return found
