"""The search store on SQLite: an index from terms to postings, each for one version of an entity.

From its highest bits down, a posting packs the field that has the term, the version and the document.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import apsw
import numpy as np

from clew.hub.rows import among
from clew.model.visibility import View
from clew.stores import index
from clew.stores.batch import Batch
from clew.stores.frames import Integers, Mask, listed
from clew.stores.index import Index, Term
from clew.stores.runs import Pairs
from clew.stores.search import Hits, SearchReader, fields, lexicon, numbering, terms
from clew.stores.search.matches import NOTHING, Matches, best
from clew.stores.search.ranking import LENGTHS, Ranking, length_classes
from clew.stores.sqlite import SqliteStore

DOCUMENTS = 2**28 * LENGTHS
VERSIONS = 2**14  # after which they start again from 0
FIELD_SHIFT = 45
_UNFIELDED = (1 << FIELD_SHIFT) - 1
SCHEMA = """
    CREATE TABLE totals (entities INTEGER, replaced INTEGER);
    INSERT INTO totals VALUES (0, 0);
"""
# The indexes: of postings by term, and by their entity's id.
TERMS, POSTINGS = "terms", "postings"
# A posting that a later version has replaced is listed under this term, and searches pass over it.
REPLACED = "†"
# The indexes are rewritten without those postings when there are this many for each entity.
MOST_REPLACED = 1


class EmbeddedSearch(SqliteStore[SearchReader]):
    name = "search"
    schema = SCHEMA + index.SCHEMA + lexicon.SCHEMA + numbering.SCHEMA + fields.SCHEMA
    contents = (
        "SELECT * FROM ids ORDER BY first_number",
        "SELECT * FROM totals",
        "SELECT * FROM fields ORDER BY number",
        "SELECT * FROM lexicon ORDER BY number",
    )

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        super().__init__(folder, key_for)
        self._lexicon, self._ids = lexicon.Lexicon(), numbering.Ids()
        self._replaced: tuple[list[int], Integers] = [], np.empty(0, np.int64)

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        entities = batch.entities
        if entities.is_empty():
            return
        by_term, by_id = Index(connection, TERMS), Index(connection, POSTINGS)
        versions, known = batch.versions, batch.ids_where(batch.versions > 1)
        # Sweeping before keeps a posting from being listed as replaced, and after keeps the latest highest.
        if wraps := bool(((versions > 1) & (versions % VERSIONS == 1)).any()):
            _sweep(connection)
        earlier = by_id.highest(known, np.iinfo(np.int64).max)
        replaced = np.array([earlier[entity] for entity in known], np.int64)

        numbers = np.empty_like(versions)
        numbers[versions > 1] = replaced % DOCUMENTS // LENGTHS
        numbers[versions == 1] = _numbered(connection, batch.ids_where(versions == 1))
        documents = terms.documents(batch, lambda new: fields.numbered(connection, new) << FIELD_SHIFT)
        postings = (versions - 1) % VERSIONS * DOCUMENTS + numbers * LENGTHS
        postings += length_classes(documents.name_lengths)

        rows = documents.terms.numbers & _UNFIELDED
        stated = replace(documents.terms, numbers=documents.terms.numbers - rows + postings[rows])
        retired = Pairs(listed([REPLACED.encode()]), np.zeros_like(replaced), replaced)
        by_term.add(Pairs.concatenated([stated, retired]))
        by_id.add(Pairs.of(batch.ids, postings))
        self._lexicon.add(connection, documents.words)
        counted = connection.execute(
            "UPDATE totals SET replaced = replaced + ? RETURNING *", (len(replaced),)
        )
        known_entities, unswept = counted.get
        if wraps or unswept > known_entities * MOST_REPLACED:
            _sweep(connection)

    def _reader(self, connection: apsw.Connection) -> SearchReader:
        return _Reader(connection, self._lexicon, self._ids, partial(self._replaced_now, connection))

    def _replaced_now(self, connection: apsw.Connection) -> Integers:
        """Without their lengths, and kept for as long as the index stays as it is."""
        marks, (known, replaced) = Index(connection, TERMS).marks(), self._replaced
        if marks != known:
            self._replaced = marks, (replaced := _replaced(connection) // LENGTHS)
        return replaced

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        yield from super()._rows(connection)
        yield from index.contents(connection)


def _numbered(connection: apsw.Connection, ids: list[str]) -> Integers:
    """Gives new entities the next numbers."""
    first = connection.execute(
        "UPDATE totals SET entities = entities + ? RETURNING entities", (len(ids),)
    ).get
    return numbering.add(connection, first - len(ids), ids)


def _sweep(connection: apsw.Connection) -> None:
    replaced = _replaced(connection)
    for name in (TERMS, POSTINGS):
        Index(connection, name).remove(lambda postings: among(postings & _UNFIELDED, replaced))
    connection.execute("UPDATE totals SET replaced = 0")


def _replaced(connection: apsw.Connection) -> Integers:
    found = Index(connection, TERMS).find([Term(REPLACED)])
    return np.sort(found.get(Term(REPLACED), np.empty(0, np.int64)))


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection
    words: lexicon.Lexicon
    ids: numbering.Ids
    replaced: Callable[[], Integers]

    def search(self, text: str, type_name: str | None, view: View, *, or_words: bool = False) -> Hits:
        documents = partial(self._documents, *fields.searched(self.connection, type_name, view))
        ranking = Ranking(partial(self.words.near, self.connection), or_words, documents, self._current)
        return Hits(*ranking.ranked(text), partial(self.ids.of, self.connection))

    def _documents(self, searched: Mask, named: Mask, costs: dict[Term, int]) -> Matches:
        """Each still has its version."""
        if not (found := Index(self.connection, TERMS).find(costs)):
            return NOTHING
        postings = np.concatenate(list(found.values()))
        each = np.repeat([costs[term] for term in found], [len(own) for own in found.values()])
        counts = searched[postings >> FIELD_SHIFT]
        postings = postings[counts]
        nameless = np.where(named, 0, LENGTHS - 1)[postings >> FIELD_SHIFT]
        return best([Matches(postings & _UNFIELDED | nameless, each[counts])])

    def _current(self, found: Matches) -> Matches:
        kept = ~among(found.documents // LENGTHS, self.replaced())
        return Matches(found.documents[kept] % DOCUMENTS, found.costs[kept])
