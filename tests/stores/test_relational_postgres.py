"""What the relational store does on PostgreSQL beyond its contract."""

import random
from contextlib import ExitStack, closing

import psycopg
import pytest

from clew.model.errors import DamageError, InputError, StorageError
from clew.stores import MovedError, Owner, on_server
from clew.stores.relational import Origin, tables
from clew.stores.relational.generations import hold
from tests.stores.batches import Log, embedded, entity, gone, time_of


@pytest.fixture
def opened(postgres):
    with ExitStack() as stack:
        yield lambda url=postgres.url, hub="one": stack.enter_context(
            closing(on_server("relational", url, Owner(hub, lambda name: bytes(32))))
        )


@pytest.fixture
def store(opened):
    return opened()


@pytest.fixture
def sql(postgres):
    with psycopg.connect(postgres.url, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
        yield connection


def three(*stores):
    log = Log(stores)
    log.add(entity("a", "Ann", city='x\0\\u0000,"y":null'), entity("b", "Bea", alias=["B", "Bee"]))
    log.add(entity("a", "Anne"), entity("c"))
    log.add(gone("b"))
    return log


def name(reader):
    return reader.entities(["a"], None)["a"].name


def generations(sql):
    return sql.execute("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'pages\\_%'").fetchone()[0]


def test_every_past_offset_answers_as_the_embedded_store_did(store, tmp_path):
    rng, ids = random.Random(5), [f"e{n:03}" for n in range(120)]
    origins = [Origin(source, id) for id in ids for source in ("crm", "shop")]

    def answers(reader, as_of):
        found = reader.entities(ids, as_of)
        return (
            found,
            {id: dict(e.values) for id, e in found.items()},
            reader.holders(origins, as_of),
            reader.last_holders(origins, as_of),
            reader.history(ids),
            list(reader.scan(None)),
            reader.keys_of(ids, as_of),
            reader.answering(origins, as_of),
        )

    def changed(id):
        if id in log.latest and rng.random() < 0.3:
            return gone(id)
        return entity(id, records=[f"crm:{id}", f"shop:{id}"][: rng.randint(1, 2)], city=str(rng.random()))

    expected = {}
    with closing(embedded(tmp_path).relational) as reference:
        log = Log([store, reference])
        for size in (100, 1, 0, 5, 80, 2):
            log.add(*map(changed, rng.sample(ids, size)))
            with reference.reading(log.head) as reader:
                expected |= {(log.head, t): answers(reader, t) for t in (None, time_of(0), time_of(2))}
    for (offset, as_of), answer in expected.items():
        with store.reading(offset) as reader:
            assert answers(reader, as_of) == answer
    with pytest.raises(MovedError), store.reading(log.head + 1):
        pass


def test_a_batch_is_applied_once_and_in_its_turn(store, opened):
    log, stalled = three(), opened()
    stalled.apply(log.batches[0])
    with pytest.raises(MovedError):
        stalled.apply(log.batches[2])
    for batch in log.batches:
        store.apply(batch)
    digest = store.digest()
    stalled.apply(log.batches[1])
    assert (store.offset(), store.digest()) == (3, digest)


@pytest.mark.parametrize(
    "tampering",
    [
        'UPDATE clew.entities_1 SET chosen = chosen || \'{"city": "Hull"}\'',
        "DELETE FROM clew.origins_1 WHERE number = 1::bigint << 32",
        "UPDATE clew.pages_1 SET content = content || 'x'",
    ],
)
def test_a_replica_has_the_same_digest_until_someone_tampers(store, sql, monkeypatch, tampering):
    log = three(store)
    monkeypatch.setattr("clew.stores.relational.postgres.FEW_ENTITIES", -1)
    with store.replica() as replica:
        for batch in log.batches:
            replica.apply(batch)
        assert replica.digest() == store.digest()
        sql.execute(tampering)
        assert replica.digest() != store.digest()
    assert generations(sql) == 1


def test_a_successor_takes_over_for_everyone_and_only_if_it_ends_well(store, opened, sql):
    log, other = three(store), opened()
    with pytest.raises(KeyboardInterrupt), store.successor():
        raise KeyboardInterrupt
    with other.reading(1) as reader:
        with other.successor() as built:
            for batch in log.batches[:2]:
                built.apply(batch)
            assert store.offset() == 3
        assert name(reader) == "Ann"
    assert (store.offset(), generations(sql)) == (2, 1)
    store.apply(log.batches[2])
    assert other.offset() == 3


def test_a_stalled_rebuild_cannot_replace_the_one_that_took_over(store, opened):
    with pytest.raises(StorageError, match="taken over"), store.successor(), opened().successor() as built:
        three(built)
    assert store.offset() == 3


def test_a_writer_that_stalls_in_a_copy_is_ended(store, sql, monkeypatch):
    monkeypatch.setenv("CLEW_LEASE_SECONDS", "1")
    generation = store.position().generation
    sql.execute("BEGIN")
    hold(sql, generation)
    with pytest.raises(psycopg.OperationalError), sql.cursor().copy(f"COPY clew.ids_{generation} FROM STDIN"):
        three(store)
    assert store.offset() == 3


def test_a_dropped_table_is_damage_that_clearing_mends(store, sql):
    log = three(store)
    sql.execute("DROP TABLE clew.pages_1")
    for use in (store.digest, lambda: store.apply(log.add(entity("d")))):
        with pytest.raises(DamageError, match="clew rebuild"):
            use()
    store.clear()
    assert three(store).head == store.offset()


def test_another_hubs_store_is_refused_and_left_alone(store, opened):
    log, foreign = three(store), opened(hub="two")
    for use in (foreign.offset, foreign.clear, lambda: foreign.apply(log.batches[0])):
        with pytest.raises(InputError, match="another hub"):
            use()
    assert store.offset() == 3


def test_an_earlier_format_counts_as_empty_and_a_later_one_is_refused(store, sql):
    three(store)
    sql.execute("UPDATE clew.relational SET format = $1", (tables.FORMAT + 1,))
    with pytest.raises(InputError, match="later release"):
        store.offset()
    sql.execute("UPDATE clew.relational SET format = 0")
    assert (store.offset(), generations(sql)) == (0, 1)


def test_tls_works_and_a_wrong_password_is_not_shown(postgres, opened):
    assert three(secure := opened(postgres.tls_url)).head == secure.offset()
    wrong = opened(postgres.url.replace(postgres.server.password, "not-the-one"))
    with pytest.raises(StorageError, match="authentication") as refusal:
        wrong.offset()
    assert "not-the-one" not in f"{refusal.value} {wrong!r} {wrong.server}"


def test_it_fails_while_the_server_is_down_and_then_goes_on(postgres, store):
    log = three(store)
    postgres.server.kill()
    with pytest.raises(StorageError):
        store.offset()
    postgres.server.start()
    for batch in log.batches:
        store.apply(batch)
    with store.reading(3) as reader:
        assert name(reader) == "Anne"
