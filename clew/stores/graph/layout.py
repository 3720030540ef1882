"""How the graph lies in Neo4j.

    (:Clew_Entity)-[:clew_states]->(:Clew_Key)<-[:clew_holds]-(:Clew_Entity)

These ties are what Clew reads. Neo4j has no snapshots, so none is ever removed: each has the offset and the
time at which it `began`, and later those at which it `ended`. Labels such as `Person` and relationships such
as `WORKS_FOR` are drawn from the ties of the present, for people who query Neo4j themselves. No vocabulary
can give a name of Clew's own, since its types have no underscore and its edges are drawn in capitals.

One database holds several generations of the store while it is rebuilt or verified. The `clew_uid` of each
node starts with its generation's id, which every statement has as `$generation`.
"""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from clew.stores.graph import KeyKind, LinkKind

# Changes whenever the layout does. A store of an older format counts as empty, and is built again.
FORMAT = 1
DATA_LABELS = ("Clew_Entity", "Clew_Key", "Clew_Kinds")
CONSTRAINTS = [
    f"CREATE CONSTRAINT {label.lower()} IF NOT EXISTS FOR (n:{label}) REQUIRE n.clew_uid IS UNIQUE"
    for label in ("Clew_Store", "Clew_Generation", *DATA_LABELS)
]
# An index takes values of about 8,000 bytes.
LONGEST_KEY = 1000

STORE = "(store:Clew_Store {clew_uid: 'store'})"
IN_USE = "$generation IN [store.live, store.successor, store.replica]"
# Setting a property takes the node's lock, so what a writer then reads stays true until it commits.
LOCKED = f"MATCH {STORE} SET store.writes = store.writes + 1 WITH *"
GENERATION = f"{LOCKED} WHERE {IN_USE} MATCH (generation:Clew_Generation {{clew_uid: $generation}})"


def nodes_of(label: str) -> str:
    """Finds each `node` of the generation that has this label."""
    return f"MATCH (node:{label}) WHERE node.clew_uid STARTS WITH $generation"


def present(tie: str) -> str:
    """The test of whether a tie held at `$offset`."""
    return f"{tie}.began <= $offset AND coalesce({tie}.ended > $offset, true)"


def key_uids(keys: pl.DataFrame) -> pl.Series:
    """For each `identifier` and `value`, what follows the generation in its node's `clew_uid`."""
    name = pl.col("identifier")
    uids = keys.select(key=pl.concat_str(name.str.len_bytes(), name, "value", separator=":")).to_series()
    if len(long := (uids.str.len_bytes() > LONGEST_KEY).arg_true()):
        uids.scatter(long, ["#" + hashlib.sha256(uid.encode()).hexdigest() for uid in uids.gather(long)])
    return uids


def kinds_uid(offset: int) -> str:
    """They sort as their offsets do."""
    return f"{offset:020}"


@dataclass
class Kinds:
    """All of them at one offset. They are few, so a node holds them for each offset that changes them."""

    links: dict[tuple[str, ...], int] = field(default_factory=dict)
    keys: set[KeyKind] = field(default_factory=set)

    @classmethod
    def of(cls, stored: str | None) -> Self:
        links, keys = json.loads(stored) if stored else ([], [])
        return cls({tuple(kind): count for *kind, count in links}, set(map(KeyKind._make, keys)))

    def link_kinds(self) -> list[LinkKind]:
        return sorted(LinkKind._make((*kind, count)) for kind, count in self.links.items())

    def count(self, links: pl.DataFrame, sign: int) -> None:
        if not links.is_empty():
            for *kind, count in links.group_by(LinkKind._fields[:-1]).len().iter_rows():
                self.links[tuple(kind)] = self.links.get(tuple(kind), 0) + sign * count

    def stored(self) -> str:
        return json.dumps([self.link_kinds(), sorted(self.keys)])
