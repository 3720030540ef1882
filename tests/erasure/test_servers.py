"""A purge on the servers, looked for with each server's own client."""

import io
import json

import psycopg
import pytest

from benchmarks.deployment import NEEDED, configure, urls_of
from clew.model.errors import StorageError
from clew.service import queue, workers
from clew.stores.columnar.manifests import SEGMENTS
from clew.stores.graph.bolt import Bolt
from clew.stores.search.cluster import Cluster
from tests.clues import body, clue
from tests.erasure.places import MARKER, parquet_text, places_with


def in_postgres(url):
    with psycopg.connect(url) as connection:
        listed = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname LIKE 'clew%'"
        for schema, table in connection.execute(listed).fetchall():
            yield repr(connection.execute(f'SELECT * FROM "{schema}"."{table}"').fetchall())


def in_search(url):
    cluster = Cluster(url)
    cluster.request("POST", f"{cluster.prefix}*/_refresh")
    yield json.dumps(cluster.search(f"{cluster.prefix}*", {"size": 1000}))
    cluster.close()


def in_neo4j(url):
    bolt = Bolt(url)
    yield repr(bolt.run("MATCH (n) OPTIONAL MATCH (n)-[r]->() RETURN properties(n), properties(r)"))
    bolt.close()


def in_bucket(store):
    for found in store._objects.listed(SEGMENTS):
        yield parquet_text(io.BytesIO(store._manifests._opened(found.name))).decode()


def servers_with(hub, urls):
    contents = {
        "relational": in_postgres(urls["database_url"]),
        "search": in_search(urls["search_url"]),
        "graph": in_neo4j(urls["graph_url"]),
        "columnar": in_bucket(hub.storage.stores.columnar),
        "dead letters": (letter.body.decode() for letter in queue.dead_letters(hub)),
    }
    return {name for name, texts in contents.items() if MARKER in "".join(texts).lower()}


def test_it_reaches_every_server_also_one_that_was_down(
    hub, plant, postgres, rabbitmq, opensearch, neo4j, s3
):
    urls = urls_of(dict(zip(NEEDED, (postgres, rabbitmq, opensearch, neo4j, s3), strict=True)))
    configure(hub.folder, urls)
    plant(hub)
    others = '{"source": "crm", "values": {"name": "Dmitri Halloran"}}'
    hub.publish(
        body(clue("9"), '{"source": "crm", "values": {"first": "Zelda", "last": "Zxqwvsson"}}', others)
    )
    workers.run_roles_once(hub, [])
    assert servers_with(hub, urls) == {"relational", "search", "graph", "columnar", "dead letters"}
    assert {"journal", "changes", "quarantine"} <= places_with(hub)

    rabbitmq.server.kill()
    try:
        with pytest.raises(StorageError, match="Dead letters and jobs: Cannot use amqp"):
            hub.erasure.purge("crm:zxqwv1")
    finally:
        rabbitmq.server.start()
    [standing] = hub.erasure.purges()
    assert [place for place, reached in standing.places.items() if not reached] == ["dead letters"]
    assert not standing.receipt

    workers.run_roles_once(hub, ["purges"])
    assert servers_with(hub, urls) == places_with(hub) == set()
    assert [letter.body.decode() for letter in queue.dead_letters(hub)] == [others]
    assert any("Neo4j" in text for text in hub.erasure.standing(standing.id).receipt.statement.beyond_reach)
    with psycopg.connect(postgres.url) as analyst:
        assert analyst.execute('SELECT count(*) FROM purpose_support."Person"').fetchall() == [(4,)]
    assert hub.verify() == []
