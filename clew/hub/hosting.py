"""A hub whose logs are on PostgreSQL: making one, opening it, and moving an embedded one there."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from clew.hub.catalogue import LOGS, Transaction
from clew.hub.catalogue.embedded import RETIRED, EmbeddedCatalogue
from clew.hub.catalogue.postgres import MIGRATIONS, PART, PostgresCatalogue
from clew.hub.journal import Journal
from clew.hub.stamp import FORMAT, Stamp
from clew.model.engines import importing
from clew.model.errors import InputError, NotFoundError
from clew.model.progress import Progress

if TYPE_CHECKING:
    from clew.hub.postgres import Postgres

_STAMP = "INSERT INTO hub (format, catalogue_key) VALUES ($1, $2) ON CONFLICT DO NOTHING"
_TABLES = {"entry": "$1, $2, $3, $4, $5", "key": "$1, $2"}


def holds_hub(url: str) -> bool:
    with closing(_connect(url)) as database:
        return _stamp(database) is not None


def create(url: str, stamp: Stamp) -> Stamp:
    """Returns the stamp of the hub that is there then, which another machine may just have made."""
    with closing(_connect(url)) as database:
        database.migrate(PART, MIGRATIONS)
        with database.connection() as connection:
            connection.execute(_STAMP, (FORMAT, stamp.wrapped))
        return _stamp(database) or stamp


def open_catalogue(url: str, folder: Path, expected: Stamp | None) -> PostgresCatalogue:
    """`expected` is the stamp in the folder, if it has one."""
    database = _connect(url)
    try:
        stamp = _stamp(database)
        if expected and (not stamp or stamp.wrapped != expected.wrapped):
            raise InputError(
                f"{database.shown} does not hold the hub of {folder}. Check CLEW_DATABASE_URL, or give "
                "another --hub."
            )
        if not stamp:
            raise NotFoundError(f"There is no hub in {database.shown}. Make one with `clew ingest FILE`.")
        keys = stamp.keys(folder, database.shown)
        database.migrate(PART, MIGRATIONS)
        if stamp.format < FORMAT:
            database.select("UPDATE hub SET format = $1 RETURNING format", FORMAT)
        return PostgresCatalogue(database, *keys)
    except BaseException:
        database.close()
        raise


def move(source: EmbeddedCatalogue, stamp: Stamp, folder: Path, url: str, progress: Progress) -> None:
    """Copies the catalogue and both logs, still sealed, in one transaction, and then retires the source.

    Whatever cuts it short, only one of the two takes writes from this folder, and it can be run again.
    """
    if source.documents(RETIRED):
        return
    database = _connect(url)
    with closing(PostgresCatalogue(database, *stamp.keys(folder, str(folder)))) as target:
        database.migrate(PART, MIGRATIONS)
        with source.lease(LOGS[0]), source.lease(LOGS[1]), source.writing() as retiring:
            with database.connection() as connection, connection.transaction():
                copying = connection.execute("LOCK hub")
                # A hub that has never been written to is the copy that an earlier attempt made.
                if copying.execute("SELECT catalogue_key, edition FROM hub").fetchall() not in (
                    [],
                    [(stamp.wrapped, 0)],
                ):
                    raise InputError(f"{database.shown} holds a hub already. Give an empty database.")
                copying.execute("TRUNCATE entry, key, segment, document")
                copying.execute(_STAMP, (FORMAT, stamp.wrapped))
                _copy(source, target, copying, progress)
            retiring.execute("INSERT INTO document VALUES (?, '', x'')", (RETIRED,))


def _copy(
    source: EmbeddedCatalogue, target: PostgresCatalogue, copying: Transaction, progress: Progress
) -> None:
    target.note_rule(copying, Journal(source).state().last_rule)
    for table, places in _TABLES.items():
        copying.executemany(f"INSERT INTO {table} VALUES ({places})", source.select(f"SELECT * FROM {table}"))
    for kind, name, body in source.select("SELECT * FROM document"):
        target.put_document(copying, kind, name, body)
    names = sorted(name for log in LOGS for name in source.key_names(f"{log}/"))
    for done, name in enumerate(names, 1):
        copying.execute("INSERT INTO segment VALUES ($1, $2)", (name, source.segment(name)[0]))
        progress("Moving the logs", done / len(names))


def _stamp(database: "Postgres") -> Stamp | None:
    if not database.version(PART):
        return None
    for stamped, wrapped in database.select("SELECT format, catalogue_key FROM hub"):
        Stamp.check_format(stamped, database.shown)
        return Stamp(stamped, wrapped)
    return None


def _connect(url: str) -> "Postgres":
    with importing("postgres"):
        from clew.hub.postgres import Postgres

    return Postgres(url)
