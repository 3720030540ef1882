"""The search store on SQLite: an index from terms to postings, each for one version of an entity.

A posting packs the version, the entity's number and the length of its name. Without the version it is a
document, which says with no look-up which of two equally close names has fewer other words.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import apsw
import numpy as np

from clew.hub.rows import among
from clew.stores import index
from clew.stores.batch import Batch
from clew.stores.frames import Integers, listed
from clew.stores.index import Index, Term
from clew.stores.runs import Pairs
from clew.stores.search import Hit, Hits, SearchReader, lexicon, terms
from clew.stores.search.ranking import Ranking
from clew.stores.sqlite import SqliteStore, select

LENGTHS = 8
NUMBERS = 2**32
DOCUMENTS = NUMBERS * LENGTHS
SCHEMA = """
    CREATE TABLE ids (first_number INTEGER PRIMARY KEY, ids TEXT);
    CREATE TABLE totals (entities INTEGER, replaced INTEGER);
    INSERT INTO totals VALUES (0, 0);
"""
IDS_IN_ROW = 256
IDS_WITH_NUMBER = "SELECT * FROM ids WHERE first_number <= ? ORDER BY first_number DESC LIMIT 1"
# The indexes: of postings by term, and by their entity's id.
TERMS, POSTINGS = "terms", "postings"
# A posting that a later version has replaced is listed under this term, and searches pass over it.
REPLACED = "†"
# The indexes are rewritten without those postings when there are this many for each entity.
MOST_REPLACED = 1


class EmbeddedSearch(SqliteStore[SearchReader]):
    name = "search"
    schema = SCHEMA + index.SCHEMA + lexicon.SCHEMA
    contents = (
        "SELECT * FROM ids ORDER BY first_number",
        "SELECT * FROM totals",
        "SELECT * FROM lexicon ORDER BY number",
    )

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        super().__init__(folder, key_for)
        self._lexicon = lexicon.Lexicon()

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        entities = batch.entities
        if entities.is_empty():
            return
        by_term, by_id = Index(connection, TERMS), Index(connection, POSTINGS)
        versions, known = batch.versions, list(map(Term, batch.ids_where(batch.versions > 1)))
        earlier = by_id.find(known)
        replaced = np.array([earlier[entity].max() for entity in known], np.int64)

        numbers = np.empty_like(versions)
        numbers[versions > 1] = replaced % DOCUMENTS // LENGTHS
        numbers[versions == 1] = _numbered(connection, batch.ids_where(versions == 1))
        documents = terms.documents(batch)
        lengths = np.where(documents.name_lengths, documents.name_lengths.clip(max=LENGTHS), LENGTHS) - 1
        postings = (versions - 1) * DOCUMENTS + numbers * LENGTHS + lengths

        stated = replace(documents.terms, numbers=postings[documents.terms.numbers])
        retired = Pairs(listed([REPLACED.encode()]), np.zeros_like(replaced), replaced)
        by_term.add(Pairs.concatenated([stated, retired]))
        by_id.add(Pairs.of(batch.ids, postings))
        self._lexicon.add(connection, documents.words)
        _count_replaced(connection, len(replaced))

    def _reader(self, connection: apsw.Connection) -> SearchReader:
        return _Reader(connection, self._lexicon)

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        yield from super()._rows(connection)
        yield from index.contents(connection)


def _numbered(connection: apsw.Connection, ids: list[str]) -> Integers:
    """Gives new entities the next numbers."""
    first = connection.execute(
        "UPDATE totals SET entities = entities + ? RETURNING entities", (len(ids),)
    ).get
    first -= len(ids)
    connection.executemany(
        "INSERT INTO ids VALUES (?, ?)",
        [
            (first + start, " ".join(ids[start : start + IDS_IN_ROW]))
            for start in range(0, len(ids), IDS_IN_ROW)
        ],
    )
    return np.arange(first, first + len(ids))


def _count_replaced(connection: apsw.Connection, more: int) -> None:
    """Adds to the count of replaced postings, and sweeps them out once there are too many."""
    entities, replaced = connection.execute(
        "UPDATE totals SET replaced = replaced + ? RETURNING *", (more,)
    ).get
    if replaced > entities * MOST_REPLACED:
        postings = _sorted_postings(connection, REPLACED)
        for name in (TERMS, POSTINGS):
            Index(connection, name).remove(postings)
        connection.execute("UPDATE totals SET replaced = 0")


def _sorted_postings(connection: apsw.Connection, text: str) -> Integers:
    return np.sort(Index(connection, TERMS).find([Term(text)]).get(Term(text), np.empty(0, np.int64)))


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection
    words: lexicon.Lexicon

    def search(self, text: str, type_name: str | None, limit: int, after: int | None) -> Hits:
        replaced = _sorted_postings(self.connection, REPLACED)
        of_type = _sorted_postings(self.connection, terms.TYPE_MARK + type_name) if type_name else None
        ranking = Ranking(
            partial(self._documents, replaced, of_type), partial(self.words.near, self.connection)
        )
        found = ranking.matches(text)
        numbers, lengths = np.divmod(found.documents, LENGTHS)
        ranks = (found.costs * LENGTHS + lengths) * NUMBERS + numbers
        page = np.sort(ranks if after is None else ranks[ranks > after])[:limit].tolist()
        return Hits(ranks.size, [Hit(self._id(rank % NUMBERS), rank) for rank in page])

    def _documents(
        self, replaced: Integers, of_type: Integers | None, wanted: list[Term]
    ) -> dict[Term, Integers]:
        found = {}
        for term, postings in Index(self.connection, TERMS).find(wanted).items():
            counts = ~among(postings, replaced)
            if of_type is not None:
                counts &= among(postings, of_type)
            found[term] = postings[counts] % DOCUMENTS
        return found

    def _id(self, number: int) -> str:
        [(first, ids)] = select(self.connection, IDS_WITH_NUMBER, number)
        return str(ids.split(" ")[number - first])
