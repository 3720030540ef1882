"""Looks for markers in every place of an embedded hub, with the keys in hand."""

import io
import json
from contextlib import closing, suppress

import polars as pl

from clew.hub import database
from clew.hub.encryption import unseal
from clew.hub.erasure.traces import MATCHING_KEY
from clew.hub.folder import read_stamp
from clew.model.errors import DamageError
from clew.service.lineage.pieces import Pieces
from clew.stores import blocks

MARKER = "zxqwv"
"""Every planted value has it."""
CRM = """\
id,first_name,last_name,birth_date,email,phone,street,city,postcode,manager,note
zxqwv1,Zelda,Zxqwvsson,1984-03-17,zelda.zxqwvsson@example.com,+44 113 496 0101,12 Larch Road,Leeds,LS6 2AB,c2,zxqwv note
c2,Bertram,Lindqvist,1971-11-25,bertram.l@example.org,+44 114 496 0202,7 Quarry Lane,Sheffield,S10 3CD,,
c3,Cecily,Vandermolen,1990-07-30,cecily@example.net,+44 113 496 0101,12 Larch Road,Leeds,LS6 2AB,c2,
"""  # noqa: E501
BILLING = """\
id,Full Name,DOB,E-mail,Tel
b1,ZELDA ZXQWVSSON,17/03/1984,zelda.zxqwvsson@example.com,+441134960101
b2,DMITRI HALLORAN,22/01/1966,dmitri.h@example.com,+441314960404
b3,ZELDA ZXQWVSSON,17/03/1984,zelda.zxqwvsson@example.com,+441134960101,a cell too many
"""
MAPPING = """{type: Person, id: id, identifiers: {customer: id}, edges: [{type: reportsTo, column: manager, to: crm}],
columns: {first_name: givenName, last_name: familyName, birth_date: birthDate, email: email, phone: phone,
street: street, city: city, postcode: postcode, note: description}}"""  # noqa: E501
STORES = {"relational", "search", "graph", "columnar"}


def places_with(hub, marker=MARKER):
    return {place for place, content in _contents(hub) if marker.encode() in content.lower()}


def catalogue_pages(hub):
    """Decrypted, with the free ones."""
    key, _ = read_stamp(hub.folder)[0].keys(hub.folder, "")
    with closing(database.connect(hub.folder / "catalogue.db", key)) as connection:
        return connection.serialize("main")


def parquet_text(file):
    return _text(pl.read_parquet(file))


def _contents(hub):
    storage = hub.storage
    catalogue = storage.catalogue
    for name, log in (("journal", storage.journal), ("changes", storage.changes)):
        yield from ((f"{name} entries", row.body) for row in catalogue.rows(name, 0))
        for frame in log.frames(tuple(catalogue.key_names(f"{name}/"))):
            yield "quarantine" if "reason" in frame else name, _text(frame)
    for (kind,) in catalogue.select("SELECT DISTINCT kind FROM document"):
        yield "documents", b"".join(catalogue.documents(kind).values())
    with closing(Pieces(storage)) as pieces:
        yield from (("lineage", piece.content) for piece in pieces.read())
    for item in storage.ledger.items():
        yield "ledger", repr(item).encode()
        for packed in (getattr(item, name, None) for name in ("fates", "marks")):
            yield "ledger", _text(pl.read_ipc(packed)) if packed else b""
    for path in hub.folder.rglob("*"):
        if path.is_file():
            yield "plain files", path.read_bytes()
    for path in (hub.folder / "stores").glob("matching/*"):
        with suppress(DamageError):
            content = unseal(catalogue.lasting_key(MATCHING_KEY), path.read_bytes(), path.name)
            yield "matching", content if path.name == "contents" else _text(pl.read_ipc(content))
    for path in (hub.folder / "stores").rglob("store.sqlite"):
        name = path.parent.parent.name
        with closing(database.connect(path, catalogue.lasting_key(f"stores/{name}"))) as connection:
            yield name, connection.serialize("main")
            yield from ((name, content) for content in _blocks(connection))


def _blocks(connection):
    query = "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.name = 'block'"
    for (table,) in connection.execute(query).fetchall():
        for (block,) in connection.execute(f"SELECT block FROM {table}"):
            content = blocks.content(connection, block)
            yield parquet_text(io.BytesIO(content)) if content.startswith(b"PAR1") else content


def _text(frame):
    return json.dumps(frame.rows(), default=repr).encode()
