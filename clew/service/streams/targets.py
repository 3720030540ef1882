"""Each kind of target: how a caller names it, how it is shown, and what delivers to it."""

import re
from pathlib import Path

import httpx
from sqlalchemy import make_url

from clew.governance.access import Right
from clew.model.errors import ForbiddenError, InputError
from clew.service.opening import AnyPath, OpenHub
from clew.service.planning.reading import MOST_IN_PAGE
from clew.service.streams import allowed
from clew.service.streams.delivering import Courier
from clew.service.streams.folder import FolderMirror
from clew.service.streams.mirroring import Mirror, Mirrorer
from clew.service.streams.pushing import Pusher
from clew.service.streams.saved import FolderTarget, Stream, TableTarget, Target, WebhookTarget
from clew.service.streams.table import MARKS, TableMirror
from clew.service.streams.webhook import Webhook

BATCH = 100
ATTEMPTS = 15
MOST_ATTEMPTS = 1000
_TABLE = re.compile(r"[a-z_][a-z0-9_]{0,62}")


def webhook_target(url: str, batch: int | None, attempts: int | None) -> WebhookTarget:
    allowed.webhook_url(url)
    target = WebhookTarget(
        url=url, batch=BATCH if batch is None else batch, attempts=ATTEMPTS if attempts is None else attempts
    )
    if not (1 <= target.batch <= MOST_IN_PAGE and 1 <= target.attempts <= MOST_ATTEMPTS):
        raise InputError(
            f"A batch has 1 to {MOST_IN_PAGE:,} events, and gets 1 to {MOST_ATTEMPTS:,} attempts."
        )
    return target


def table_target(hub: OpenHub, database: str, table: str) -> TableTarget:
    if allowed.is_url(database) and not hub.principal.may(Right.OWN):
        raise ForbiddenError(
            "Only the owner may give a database's URL. Give a name in CLEW_MIRROR_DATABASES."
        )
    if not _TABLE.fullmatch(table) or table == MARKS.name:
        raise InputError(
            "A table's name has up to 63 small letters, digits and underscores, starts with no digit, and is "
            f"not {MARKS.name}."
        )
    url = allowed.database_url(database, hub.folder)
    return TableTarget(
        database=url.render_as_string(hide_password=False) if allowed.is_url(database) else database,
        table=table,
    )


def folder_target(hub: OpenHub, folder: AnyPath) -> FolderTarget:
    if hub.principal.may(Right.OWN):
        return FolderTarget(
            folder=str(allowed.folder_path(str(Path(folder).expanduser().absolute()), hub.folder))
        )
    name = allowed.checked_name("Only the owner may give a path. A folder in CLEW_MIRROR_FOLDER", str(folder))
    allowed.folder_path(name, hub.folder)
    return FolderTarget(folder=name)


def described(target: Target) -> str:
    """Without a password or a query, which can hold one."""
    match target:
        case WebhookTarget(url=url):
            return str(httpx.URL(url).copy_with(query=None, fragment=None))
        case TableTarget(database=database, table=table):
            return f"{table} in {make_url(database).set(query={}) if allowed.is_url(database) else database}"
        case FolderTarget(folder=folder):
            return folder


def mirror_of(target: TableTarget | FolderTarget, stream_id: str, hub_folder: Path) -> Mirror:
    if isinstance(target, TableTarget):
        return TableMirror(target, stream_id, hub_folder)
    return FolderMirror(target, stream_id, hub_folder)


def courier_of(stream: Stream, owner: OpenHub) -> Courier:
    hub, target = owner.acting_as(stream.principal), stream.target
    if isinstance(target, WebhookTarget):
        return Pusher(hub, Webhook(target.url, stream.secret), batch=target.batch, attempts=target.attempts)
    return Mirrorer(hub, mirror_of(target, stream.id, hub.folder))
