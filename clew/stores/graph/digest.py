"""A hash of all that one generation of the graph holds in Neo4j."""

import hashlib

from clew.stores.graph.bolt import Bolt
from clew.stores.graph.layout import DATA_LABELS, nodes_of


def _text(element: str, names: str, node: str) -> str:
    """An element's names and properties, and a node's place in its generation, as one text.

    The server writes it, since the driver takes several times as long to decode a map.
    """
    return f"""reduce(text = substring({node}.clew_uid, size($generation)), piece IN COLLECT {{
        UNWIND {names} AS name
        WITH name, name STARTS WITH $prefix AND NOT name IN $own AS prefixed
        RETURN CASE WHEN prefixed THEN substring(name, size($prefix)) ELSE name END AS plain ORDER BY plain
    }} + COLLECT {{
        UNWIND keys({element}) AS name WITH name ORDER BY name WHERE name <> 'clew_uid'
        RETURN reduce(own = name, value IN toStringList([] + {element}[name]) |
            own + ' ' + size(value) + ':' + value)
    }} | text + ' ' + size(piece) + ':' + piece)"""


CONTENTS = [
    f"""
    {nodes_of(label)}
    RETURN [{_text("node", "labels(node)", "node")}] + COLLECT {{
        MATCH (node)-[tie]->(far:Clew_Entity|Clew_Key)
        RETURN {_text("tie", "[type(tie)]", "far")} AS text ORDER BY text
    }}
    """
    for label in DATA_LABELS
]


def total(bolt: Bolt, generation: str, prefix: str) -> int:
    """The sum of a hash for each node, so that the server need not sort them. `prefix` is left off names."""
    return sum(
        int.from_bytes(hashlib.sha256(repr(texts).encode()).digest())
        for query in CONTENTS
        for texts in bolt.stream(query, generation=generation, prefix=prefix, own=DATA_LABELS)
    )
