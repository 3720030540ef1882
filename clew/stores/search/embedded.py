"""The search store on SQLite's FTS5, which only finds terms: its own ranking depends on other entities."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import apsw
import numpy as np
import polars as pl

from clew.model.changes import ChangeBatch
from clew.stores.search import Hit, Hits, SearchReader, lexicon, terms
from clew.stores.search.matches import Integers
from clew.stores.search.ranking import Ranking, Term
from clew.stores.sqlite import SqliteStore, execute_for_rows, select

# A document's number is its entity's, with the length of its name in the lowest bits. So a match says, with
# no look-up, which of two equally close names has fewer other words.
LENGTHS = 8
NUMBERS = 2**36
SCHEMA = """
    CREATE TABLE entities (number INTEGER PRIMARY KEY, id TEXT UNIQUE, document INTEGER);
    CREATE VIRTUAL TABLE documents USING fts5(
        terms, tokenize = ascii, detail = none, content = '', contentless_delete = 1
    );
    CREATE VIRTUAL TABLE postings USING fts5vocab(documents, instance);
    -- Hold a whole batch's terms in memory, and merge seldom: a bulk load then writes each term once.
    INSERT INTO documents (documents, rank)
    VALUES ('hashsize', 67108864), ('automerge', 16), ('crisismerge', 32);
"""
KNOWN = "SELECT id, number, document FROM entities WHERE id IN (SELECT value FROM json_each(?))"
KNOWN_COLUMNS = pl.Schema({"id": pl.String(), "number": pl.Int64(), "old": pl.Int64()})
REMEMBER = "INSERT INTO entities VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET document = excluded.document"


class EmbeddedSearch(SqliteStore[SearchReader]):
    name = "search"
    schema = SCHEMA + lexicon.SCHEMA
    contents = (
        "SELECT * FROM entities ORDER BY number",
        "SELECT * FROM lexicon ORDER BY number",
        "SELECT term, group_concat(doc) FROM postings GROUP BY term ORDER BY term",
    )

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        super().__init__(folder, key_for)
        self._lexicon = lexicon.Lexicon()

    def _write(self, connection: apsw.Connection, batch: ChangeBatch) -> None:
        entities, documents = batch.changes.entities, terms.documents(batch)
        replaced = entities.filter(pl.col("version") > 1)["id"].to_list()
        known = pl.DataFrame(select(connection, KNOWN, json.dumps(replaced)), KNOWN_COLUMNS, orient="row")
        last = connection.execute("SELECT coalesce(max(number), 0) FROM entities").get
        length = pl.col("length").replace(0, LENGTHS).clip(1, LENGTHS) - 1  # no name at all comes last
        rows = (
            entities.select("id", "live", terms=documents.terms, length=documents.name_lengths)
            .join(known, on="id", how="left", maintain_order="left")
            .with_columns(pl.col("number").fill_null(last + pl.col("number").is_null().cum_sum()))
            .with_columns(document=pl.when("live").then(pl.col("number") * LENGTHS + length))
            .sort("number")  # FTS5 writes a new segment whenever a rowid is lower than the one before
        )
        execute_for_rows(connection, REMEMBER, rows.select("number", "id", "document"))
        execute_for_rows(connection, "DELETE FROM documents WHERE rowid = ?", rows.select("old").drop_nulls())
        execute_for_rows(
            connection,
            "INSERT INTO documents (rowid, terms) VALUES (?, ?)",
            rows.filter("live").select("document", "terms"),
        )
        self._lexicon.add(connection, documents.words.to_list())

    def _reader(self, connection: apsw.Connection) -> SearchReader:
        return _Reader(connection, self._lexicon)


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection
    words: lexicon.Lexicon

    def search(self, text: str, type_name: str | None, limit: int, after: int | None) -> Hits:
        ranking = Ranking(partial(self._documents, type_name), partial(self.words.near, self.connection))
        found = ranking.matches(text)
        numbers, lengths = np.divmod(found.documents, LENGTHS)
        ranks = (found.costs * LENGTHS + lengths) * NUMBERS + numbers
        page = np.sort(ranks if after is None else ranks[ranks > after])[:limit].tolist()
        ids = dict(
            select(
                self.connection,
                "SELECT number, id FROM entities WHERE number IN (SELECT value FROM json_each(?))",
                json.dumps([rank % NUMBERS for rank in page]),
            )
        )
        return Hits(ranks.size, [Hit(ids[rank % NUMBERS], rank) for rank in page])

    def _documents(self, type_name: str | None, wanted: list[Term]) -> Integers:
        # Terms hold only letters, digits and marks, and are quoted, so none is read as FTS5's syntax.
        query = " OR ".join(f'"{term.text}"{"*" * term.prefix}' for term in wanted)
        if type_name:
            query = f'({query}) AND "{terms.type_term(type_name)}"'
        [(found,)] = select(self.connection, "SELECT group_concat(rowid) FROM documents(?)", query)
        return np.fromstring(found or "", np.int64, sep=",")
