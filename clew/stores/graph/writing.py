"""Writes a batch to Neo4j in parts, each one a transaction that happens at most once.

No reader sees a part until the offset has moved. The next writer finishes what a killed one began.
"""

import polars as pl

from clew.stores.batch import Batch
from clew.stores.graph import Holding, Link, rows
from clew.stores.graph.bolt import Bolt
from clew.stores.graph.layout import GENERATION, Kinds, key_uids, kinds_uid, present
from clew.stores.sqlite import microseconds

# This bounds the memory of a transaction. A batch that is begun keeps the size that it began with.
PART_ENTITIES = 2000

_TIES = pl.Schema(dict.fromkeys(Link._fields, pl.String()) | {"of_record": pl.Boolean()})
"""A link has a `type`, and a holding has `of_record`."""
_NEXT = f"""
    {GENERATION} WHERE generation.offset = $offset - 1 AND generation.parts = $part
        AND coalesce(generation.part_entities, $part_entities) = $part_entities
"""

BEFORE = f"""
    UNWIND $ids AS id
    MATCH (:Clew_Entity {{clew_uid: $generation + id}})-[tie:clew_states|clew_holds]->(key)
    WHERE {present("tie")}
    RETURN id, tie.entity_type, tie.source, key.identifier, key.value,
        tie.type, tie.properties, tie.since, tie.until, tie.of_record, elementId(tie)
"""
_EACH_TIE = """
    UNWIND range(0, size({0}.key) - 1) AS n
    MATCH (entity:Clew_Entity {{clew_uid: $generation + {0}.entity[n]}})
    MERGE (key:Clew_Key {{clew_uid: $generation + {0}.key[n]}})
    ON CREATE SET key.identifier = {0}.identifier[n], key.value = {0}.value[n]
"""
PART = f"""
    {_NEXT}
    SET generation.parts = $part + 1, generation.part_entities = $part_entities
    WITH 1 AS passed
    CALL () {{
        UNWIND range(0, size($entities.id) - 1) AS n
        MERGE (entity:Clew_Entity {{clew_uid: $generation + $entities.id[n]}})
        SET entity.id = $entities.id[n], entity.name = $entities.name[n],
            entity.merged_into = $entities.merged_into[n],
            entity.clew_offsets = coalesce(entity.clew_offsets, []) + $offset,
            entity.clew_times = coalesce(entity.clew_times, []) + $time
        WITH entity, [label IN [$entities.label[n]] WHERE label IS NOT NULL] AS wanted
        WITH entity, wanted, [label IN labels(entity) WHERE NOT label IN wanted + 'Clew_Entity'] AS unwanted
        REMOVE entity:$(unwanted)
        SET entity:$(wanted)
    }}
    CALL () {{
        UNWIND $ended AS id
        MATCH ()-[tie]->() WHERE elementId(tie) = id
        SET tie.ended = $offset, tie.ended_at = $time
    }}
    CALL () {{
        {_EACH_TIE.format("$held")}
        CREATE (entity)-[:clew_holds {{
            began: $offset, began_at: $time, entity_type: $held.entity_type[n], source: $held.source[n],
            of_record: $held.of_record[n]
        }}]->(key)
    }}
    CALL () {{
        {_EACH_TIE.format("$links")}
        CREATE (entity)-[:clew_states {{
            began: $offset, began_at: $time, entity_type: $links.entity_type[n], source: $links.source[n],
            type: $links.type[n], properties: $links.properties[n],
            since: $links.since[n], until: $links.until[n]
        }}]->(key)
    }}
"""
# Any number of links can have waited for one key, so this takes as many transactions as it needs. It stops
# once the batch is finished, after which there may be edge types that its writer does not know.
DRAW = f"""
    CALL () {{
        UNWIND $ids AS id
        MATCH (near:Clew_Entity {{clew_uid: $generation + id}})
        RETURN near
        UNION
        UNWIND $keys AS uid
        MATCH (:Clew_Key {{clew_uid: $generation + uid}})<-[link:clew_states]-(near)
        WHERE link.ended IS NULL
        RETURN near
    }}
    CALL (near) {{
        {GENERATION} WHERE generation.offset = $offset - 1
        CALL (near) {{ MATCH (near)-[drawn]->(:Clew_Entity) DELETE drawn }}
        MATCH (near)-[link:clew_states]->()<-[held:clew_holds]-(far)
        WHERE link.ended IS NULL AND held.ended IS NULL
        WITH near, far, link ORDER BY link.source
        WITH near, far, link.type AS type, link.properties AS properties, link.since AS since,
            link.until AS until, collect(DISTINCT link.source) AS sources
        CREATE (near)-[:$($drawn_as[type]) {{
            sources: sources, properties: properties, since: since, until: until
        }}]->(far)
    }} IN TRANSACTIONS OF 2000 ROWS
"""
# Apart from the last part, since readers can see some of a commit before the rest.
FINISH = f"""
    {_NEXT}
    SET generation.offset = $offset, generation.parts = 0, generation.part_entities = null
    FOREACH (kinds IN $kinds | CREATE (:Clew_Kinds {{clew_uid: $generation + $uid, kinds: kinds}}))
    RETURN true
"""


class Writing:
    """`prefix` goes before each label and relationship type that is drawn."""

    def __init__(self, bolt: Bolt, generation: str, prefix: str, kinds: Kinds, batch: Batch) -> None:
        self._bolt, self._generation, self._prefix = bolt, generation, prefix
        self._kinds, self._batch = kinds, batch
        types = {*batch.edges["type"].unique(), *(kind.type for kind in kinds.link_kinds())}
        self._drawn_as = {name: prefix + relationship_type(name) for name in types}

    def finish(self, part_entities: int) -> bool:
        """False if another writer has finished the batch, or the generation is no longer in use."""
        batch, before = self._batch, self._kinds.stored()
        held = rows.identifiers(batch)
        self._kinds.keys.update(rows.key_kinds(batch, held))
        stated = [
            rows.links(batch),
            held.with_columns(of_record=False),
            rows.record_keys(batch).with_columns(of_record=True),
        ]
        ties, parts = pl.concat(stated, how="diagonal"), list(batch.entities.iter_slices(part_entities))
        for part, entities in enumerate(parts):
            own = ties.filter(pl.col("entity").is_in(entities["id"].implode()))
            self._write(entities, own, part=part, part_entities=part_entities)
        changed = [after] if (after := self._kinds.stored()) != before else []
        place = {"part": len(parts), "part_entities": part_entities}
        return bool(self._run(FINISH, kinds=changed, uid=kinds_uid(batch.offset), **place))

    def _write(self, entities: pl.DataFrame, ties: pl.DataFrame, **place: int) -> None:
        """A tie that a new version states again stays as it is."""
        replaced = entities.filter(pl.col("version") > 1)["id"].to_list()
        found = self._run(BEFORE, ids=replaced, offset=self._batch.offset - 1) if replaced else []
        old = pl.DataFrame(found, {**_TIES, "element": pl.String()}, orient="row")
        ended = old.join(ties, _TIES.names(), how="anti", nulls_equal=True)
        new = ties.join(old, _TIES.names(), how="anti", nulls_equal=True, maintain_order="left")
        ended, new = (own.with_columns(key_uids(own)) for own in (ended, new))
        is_link, live = pl.col("type").is_not_null(), pl.when("live")
        links = new.filter(is_link)
        heads = entities.select(
            "id", "merged_into", name=live.then("name"), label=live.then(self._prefix + pl.col("type"))
        )
        self._run(
            PART,
            time=microseconds(self._batch.recorded_at),
            entities=heads.to_dict(as_series=False),
            ended=ended["element"].to_list(),
            held=new.filter(~is_link).select(*Holding._fields, "of_record", "key").to_dict(as_series=False),
            links=links.drop("of_record").to_dict(as_series=False),
            **place,
        )
        self._kinds.count(links, 1)
        self._kinds.count(ended.filter(is_link), -1)
        if self._kinds.links:
            self._draw(pl.concat([new, ended.drop("element")]))

    def _draw(self, changed: pl.DataFrame) -> None:
        kinds, is_link = self._kinds.link_kinds(), pl.col("type").is_not_null()
        named = pl.col("identifier").is_in([kind.identifier for kind in kinds])
        ids, keys = changed.filter(is_link)["entity"], changed.filter(~is_link, named)["key"]
        if len(ids) or len(keys):
            self._run(DRAW, ids=ids.unique().to_list(), keys=keys.unique().to_list(), drawn_as=self._drawn_as)

    def _run(self, statement: str, **parameters: object) -> list[object]:
        shared = {"generation": self._generation, "offset": self._batch.offset}
        return self._bolt.run(statement, **shared | parameters)


def relationship_type(edge_type: str) -> str:
    """WORKS_FOR for worksFor."""
    return "".join(f"_{letter}" if letter.isupper() else letter for letter in edge_type).upper()
