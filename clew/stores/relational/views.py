"""Makes and replaces the analysts' views on PostgreSQL, keeping what has been granted on them.

A view answers only while the row of `sql_views` vouches for it: the row must list the view's digest, be made
for the journal's latest rule, and name an offset that the store has reached. So a view is closed by the very
commit that changes a rule, and nothing that fails afterwards can leave it open.
"""

import hashlib
import logging
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import psycopg
from psycopg import errors
from psycopg.sql import SQL, Identifier, Literal
from psycopg.types.json import Jsonb

from clew.hub.postgres import Connection
from clew.model.consent import UNTIL, default_of
from clew.stores.columnar.segments import AUDIENCE
from clew.stores.relational.generations import IMPATIENT, LOCKS, Generations

PART = "analysts' views"
# No cast here can fail, so no error can quote a value. A body after RETURN is bound when it is created,
# and does not depend on the caller's search path.
MIGRATIONS = (
    r"""
    CREATE TABLE sql_views (
        one boolean PRIMARY KEY DEFAULT true CHECK (one),
        rules bigint NOT NULL, needed bigint NOT NULL, hidden_sources jsonb NOT NULL, digests text[] NOT NULL,
        complete_for text
    );
    CREATE FUNCTION require_current(current boolean) RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
    BEGIN
        IF current THEN RETURN true; END IF;
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'This view is closed, because it was not made for the hub''s present rules.',
            HINT = 'It opens when the hub has caught up, if its purpose and type are still declared.';
    END $$;
    CREATE FUNCTION as_numeric(t text) RETURNS numeric IMMUTABLE PARALLEL SAFE
        RETURN CASE WHEN t ~ '^-?[0-9]+([.][0-9]+)?$' AND length(t) <= 16000 THEN t::numeric END;
    CREATE FUNCTION as_date(t text) RETURNS date STABLE PARALLEL SAFE
        RETURN CASE WHEN t ~ '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$' AND t !~ '^0000' THEN
            CASE WHEN date_part('day', (left(t, 8) || '01')::date + right(t, 2)::int - 1) = right(t, 2)::int
            THEN t::date END
        END;
    CREATE FUNCTION as_timestamptz(t text) RETURNS timestamptz STABLE PARALLEL SAFE
        RETURN (as_date(left(t, 10)) + CASE
            WHEN length(t) = 10 THEN time '00:00'
            WHEN t ~ '^.{10}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,9})?Z?$'
            THEN rtrim(substr(t, 12), 'Z')::time
        END) AT TIME ZONE 'UTC';
    GRANT EXECUTE ON FUNCTION require_current, as_numeric, as_date, as_timestamptz TO PUBLIC;
    """,
    # A sequence is outside every snapshot, so it tells an old one that it has missed a rule. The table
    # vouches for a number that was restored from another server, where it means nothing.
    """
    CREATE SEQUENCE rule_maker_now;
    CREATE TABLE rule_maker AS SELECT last_value AS transaction FROM rule_maker_now;
    CREATE FUNCTION note_rule_maker() RETURNS trigger LANGUAGE plpgsql SET search_path = clew AS $$
    BEGIN
        UPDATE rule_maker SET transaction = setval('rule_maker_now', pg_current_xact_id()::text::bigint);
        RETURN NULL;
    END $$;
    CREATE TRIGGER note_rule_maker AFTER UPDATE OF rules ON hub EXECUTE FUNCTION note_rule_maker();
    """,
)
NAME_BYTES, MOST_COLUMNS = 63, 1600  # PostgreSQL's limits

# The barrier keeps an analyst's own functions from rows that the view hides. The subquery makes it read-only.
_VIEW = f"""
    CREATE OR REPLACE VIEW {{name}} WITH (security_barrier) AS
    SELECT {{columns}} FROM (TABLE entities) entity
    WHERE type = {{type}} AND (chosen -> '{AUDIENCE}' <@ (SELECT hidden_sources FROM sql_views)) IS NOT TRUE
        AND require_current((
            SELECT {{digest}} = ANY(digests) AND made.rules = hub.rules AND applied >= needed
                AND (transaction = last_value
                    OR pg_visible_in_snapshot(last_value::text::xid8, pg_current_snapshot()))
            FROM sql_views made, hub, entities_offset, rule_maker, rule_maker_now
        )) {{fence}}
"""
# A barrier still lets plain comparisons through to the index, and whether a failing subquery beside one is
# ever run would tell that a hidden row has that id. This lets nothing through.
_FENCE = "OFFSET 0"
_ONE = "chosen -> {0} ->> 0"  # which is also the text itself, where there is no list
_MANY = """
    CASE WHEN chosen ? {0} THEN ARRAY(
        SELECT {1} FROM jsonb_array_elements_text(jsonb_path_query_array(chosen -> {0}, '$[*]')) item
    ) END
"""
_MASK = "coalesce(chosen ->> {}, {})"
_COVERS = "(strpos({0}, {1}) > 0) = starts_with({0}, '+')"
# So that a grant ends on time even if no process of the hub is running.
_UNEXPIRED = "(as_numeric(chosen ->> {}) <= extract(epoch FROM statement_timestamp()) * 1000000) IS NOT TRUE"
_EXISTING = """
    SELECT oid, pg_get_viewdef(oid), ARRAY(
        SELECT ARRAY[attname::text, atttypid::regtype::text] FROM pg_attribute WHERE attrelid = pg_class.oid
        ORDER BY attnum
    ) FROM pg_class WHERE oid = to_regclass($1)
"""
_GRANTS = """
    SELECT attname, privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        is_grantable
    FROM pg_class, LATERAL (
        SELECT NULL, relacl UNION ALL SELECT attname::text, attacl FROM pg_attribute
        WHERE attrelid = pg_class.oid
    ) own (attname, acl), aclexplode(acl)
    WHERE oid = $1 AND grantee <> relowner
"""
_VOUCH = "INSERT INTO sql_views VALUES (true, $1, $2, $3, $4, $5)"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SqlColumn:
    name: str
    property: str
    kind: str = "text"
    """Or numeric, date or timestamptz."""
    many: bool = False
    consent: tuple[str, ...] = ()
    """If it goes by consent: the column of masks, and the properties that an entity's must cover."""

    def sql_type(self) -> str:
        return self.kind.replace("tz", " with time zone") + "[]" * self.many

    def expression(self) -> str:
        if self.property in ("id", "type"):
            return self.property
        key, cast = (
            Literal(self.property).as_string(),
            "{}" if self.kind == "text" else f"as_{self.kind}({{}})",
        )
        value = _MANY.format(key, cast.format("item")) if self.many else cast.format(_ONE.format(key))
        return f"CASE WHEN {_covered(*self.consent)} THEN {value} END" if self.consent else value


@dataclass(frozen=True)
class SqlView:
    schema: str
    type: str
    columns: tuple[SqlColumn, ...]
    hides_rows: bool

    @cached_property
    def name(self) -> str:
        return Identifier(fitted(self.schema), fitted(self.type)).as_string()

    @cached_property
    def by_name(self) -> dict[str, SqlColumn]:
        return {fitted(column.name): column for column in self.columns[:MOST_COLUMNS]}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.statement(self.by_name, "").encode()).hexdigest()[:32]

    def statement(self, order: Collection[str], digest: str) -> str:
        columns = (f"{self.by_name[name].expression()} AS {Identifier(name).as_string()}" for name in order)
        kind, digest = Literal(self.type).as_string(), Literal(digest).as_string()
        fence = _FENCE if self.hides_rows else ""
        return _VIEW.format(name=self.name, columns=", ".join(columns), type=kind, digest=digest, fence=fence)


def _covered(column: str, *properties: str) -> str:
    texts = column, str(default_of(column)), UNTIL + column.partition("/")[2]
    column, default, until = (Literal(text).as_string() for text in texts)
    mask = _MASK.format(column, default)
    tests = (_COVERS.format(mask, Literal(f",{name},").as_string()) for name in properties)
    return " AND ".join([*tests, _UNEXPIRED.format(until)])


def fitted(name: str) -> str:
    """PostgreSQL would cut a long name, and so take two for one. These are all ASCII."""
    if len(name) <= NAME_BYTES:
        return name
    return f"{name[: NAME_BYTES - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Views:
    def __init__(self, generations: Generations) -> None:
        self._generations, self._database = generations, generations.database
        self._migrated = False

    def are_complete(self, mark: str) -> bool:
        """Whether `publish` made all the views when it was last called, and with this mark."""
        if not self._migrated:
            self._database.migrate(PART, MIGRATIONS)
            self._migrated = True
        return self._database.select("SELECT complete_for FROM sql_views") == [(mark,)]

    def publish(
        self, views: Sequence[SqlView], hidden_sources: Collection[str], rules: int, needed: int, mark: str
    ) -> bool:
        """Opens these views and no others, while `rules` is the latest rule and the store has `needed`.

        False if any is left for the next call.
        """
        tidied = self._generations.tidy()
        with self._database.connection() as connection, connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock($1::integer, -1)", (LOCKS,))
            if connection.execute("SELECT rules FROM hub").fetchone() != (rules,):
                return False
            connection.execute(IMPATIENT)
            made = [view.digest for view in views if _tried(connection, view)]
            complete_for = mark if tidied and len(made) == len(views) else None
            connection.execute("DELETE FROM sql_views")
            connection.execute(_VOUCH, (rules, needed, Jsonb(sorted(hidden_sources)), made, complete_for))
        return complete_for is not None


def _tried(connection: Connection, view: SqlView) -> bool:
    """One that cannot be made stays closed, and holds up neither the others nor the hub."""
    try:
        with connection.transaction():
            _make(connection, view)
    except (psycopg.ProgrammingError, errors.LockNotAvailable, errors.DeadlockDetected) as error:
        log.warning("The view %s stays closed for now: %s.", view.name, error.diag.message_primary)
        return False
    return True


def _make(connection: Connection, view: SqlView) -> None:
    schema = Identifier(fitted(view.schema))
    if connection.execute("SELECT to_regnamespace($1)", (schema.as_string(),)).fetchone() == (None,):
        connection.execute(SQL("CREATE SCHEMA {}").format(schema))
    oid, definition, columns = connection.execute(_EXISTING, (view.name,)).fetchone() or (None, None, [])
    if definition and view.digest in definition:
        return
    if all(name in view.by_name and view.by_name[name].sql_type() == kind for name, kind in columns):
        # In place, new columns can only come last.
        order = dict.fromkeys([*(name for name, _ in columns), *view.by_name])
        connection.execute(view.statement(order, view.digest))
        return
    grants = connection.execute(_GRANTS, (oid,)).fetchall()
    _put_away(connection, view)
    connection.execute(view.statement(view.by_name, view.digest))
    [(oid, *_)] = connection.execute(_EXISTING, (view.name,))
    # Default privileges have just granted again what may have been revoked on this view.
    for grantee in {grantee for _, _, grantee, _ in connection.execute(_GRANTS, (oid,))}:
        connection.execute(f"REVOKE ALL ON {view.name} FROM {grantee}")
    for column, privilege, grantee, grantable in grants:
        if column is None or column in view.by_name:
            part = f"({Identifier(column).as_string()})" if column else ""
            option = "WITH GRANT OPTION" if grantable else ""
            connection.execute(f"GRANT {privilege} {part} ON {view.name} TO {grantee} {option}")


def _put_away(connection: Connection, view: SqlView) -> None:
    """Whatever an analyst has built on it is not the hub's to drop."""
    try:
        with connection.transaction():
            connection.execute(f"DROP VIEW {view.name}")
    except errors.DependentObjectsStillExist:
        aside = Identifier(fitted(f"{view.type} (replaced {secrets.token_hex(4)})")).as_string()
        connection.execute(f"ALTER VIEW {view.name} RENAME TO {aside}")
        log.warning(
            "The view %s has other columns now. What was built on it still reads %s.", view.name, aside
        )
