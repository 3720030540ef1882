"""Finds identifiers and edges in the values that sources share."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from clew.clean import fold
from clew.ingest.inference.entity_types import core_ancestor
from clew.ingest.inference.headers import CODES
from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.record_ids import is_counter
from clew.ingest.inference.words import camel_case, squashed
from clew.model.mapping import Edge, Mapping
from clew.model.vocabulary import ValueType, Vocabulary

_SUBJECT_TYPES = {
    "Customer": ("Person", "Organization"),
    "Supplier": ("Person", "Organization"),
    "Contact": ("Person",),
    "Site": ("Organization", "Place"),
}
# Properties on which two records of one entity mostly agree, and two records taken at random seldom do.
_TELLING = ("name", "familyName", "givenName", "email", "phone", "birthDate", "street", "postcode", "amount")
_OVERLAP = 0.5
_AGREEMENT = 0.7
_FEWEST_SHARED = 3


@dataclass(eq=False)
class Party:
    """A source with its mapping, which gains the links that are found."""

    profile: Profile
    mapping: Mapping
    fresh: Collection[str]
    """The columns mapped in this load. A link between two older ones was found before, and may have been
    removed on purpose."""

    @cached_property
    def id(self) -> Column | None:
        return self.profile.columns.get(self.mapping.id or "")

    @cached_property
    def counts(self) -> bool:
        """Its ids run through a range, and so overlap with any other numbers in that range."""
        return self.id is not None and is_counter(self.id.raw)

    @cached_property
    def properties(self) -> dict[str, Column]:
        """The first column of each property."""
        pairs = reversed(self.mapping.columns.items())
        columns = self.profile.columns
        return {t.property: columns[name] for name, targets in pairs for t in targets if name in columns}

    @cached_property
    def keys(self) -> list[Column]:
        """The columns that could hold the ids of some source, its own id column among them."""
        coded = (ValueType.CODE, ValueType.NUMBER, ValueType.CATEGORY, ValueType.TEXT)
        keys = [self.id] if self.id else []
        for name, targets in self.mapping.columns.items():
            column = self.profile.columns.get(name)
            if column is None or column is self.id:
                continue
            announced = column.header.key or column.header.foreign or column.header.subject
            if any(
                t.property in CODES or t.kept is ValueType.CODE or (announced and t.kept in coded)
                for t in targets
            ):
                keys.append(column)
        return keys


def add_links(parties: list[Party], vocabulary: Vocabulary) -> None:
    """Adds to each party's mapping the identifiers, edges and proposals that involve a fresh column."""
    for party, column, target, overlap in _overlaps(parties):
        assert target.id is not None
        naming = _naming(party, column, target, vocabulary)
        alike = party is not target and set(party.mapping.types) & set(target.mapping.types)
        if alike and not column.header.foreign:
            agreement = _agreement(party, column, target, target.id)
            if agreement is None or agreement >= _AGREEMENT:
                strong = naming == 2 and (agreement is not None or not target.counts)
                if strong or agreement is not None:
                    _add_identifier(
                        {party: column, target: target.id}, _identifier_name(target), strong=strong
                    )
                continue
        if column is party.id or overlap < _OVERLAP:
            continue
        # Without a header's support, a count overlaps by chance.
        if naming or (not target.counts and column.distinct >= _FEWEST_SHARED):
            edge = Edge(
                type=_edge_type(party, column, target, vocabulary), column=column.name, to=target.profile.name
            )
            mentions = not alike or column.header.foreign
            _add_edge(party, edge, strong=bool(mentions) and naming + (not target.counts) >= 2)
    _propose_shared_codes(parties)


def _overlaps(parties: list[Party]) -> Iterator[tuple[Party, Column, Party, float]]:
    """Each key column with each source among whose ids its values occur, and the share that do."""
    for target in parties:
        if target.id is None:
            continue
        arrived = target.id.name in target.fresh
        keys = [
            (party, column)
            for party in parties
            if arrived or party.fresh
            for column in party.keys
            if column is not target.id and (arrived or column.name in party.fresh) and column.distinct
        ]
        if not keys:
            continue
        samples = [column.values for _, column in keys]
        ids = target.id.raw
        known = set(ids.filter(ids.is_in(pl.concat(samples).implode())))
        for (party, column), sample in zip(keys, samples, strict=True):
            if known and (found := sum(value in known for value in sample)):
                yield party, column, target, found / len(sample)


def _naming(party: Party, column: Column, target: Party, vocabulary: Vocabulary) -> int:
    """2 if the header names the target source or its id column, 1 if it names their kind, and otherwise 0."""
    assert target.id is not None
    header = column.header
    core = core_ancestor(target.mapping.type, vocabulary)
    if party is target:
        return 2 * (header.foreign and header.subject in (None, target.id.header.subject, core))
    title = target.profile.title
    names = {*title.words, squashed(target.profile.name), squashed(target.mapping.type)}
    words = header.words | {squashed(column.name).removesuffix("id")}
    same_header = target.id.header.words and squashed(target.id.name) == squashed(column.name)
    if same_header or (words & names and column is not party.id):
        return 2
    if header.subject is None or column is party.id:
        return 0
    if header.subject in (title.subject, target.id.header.subject):
        return 2 if header.subject in ("Customer", "Supplier", "Organization", "Product") else 1
    return int(core in _SUBJECT_TYPES.get(header.subject, (header.subject,)))


def _agreement(left: Party, left_key: Column, right: Party, right_key: Column) -> float | None:
    """The share of the rows joined by the keys that agree on something else. None if nothing can be compared."""

    def words(party: Party, key: Column, among: pl.Series) -> pl.DataFrame:
        rows = party.profile.rows.filter(key.raw.is_in(among.implode()))
        texts = [
            rows[party.properties[name].name].alias(name) for name in _TELLING if name in party.properties
        ]
        long = pl.DataFrame([rows[key.name].alias("key"), *texts]).unpivot(index="key")
        split = long.select("key", word=fold(pl.col("value").cast(pl.String)).str.split(" ")).explode("word")
        long_enough = split.filter(pl.col("word").str.len_chars() >= 3).unique()
        # A word that many rows have, such as "ltd" or a mail domain, is shared by chance.
        return long_enough.filter(pl.len().over("word") <= max(1, 0.05 * rows.height))

    def kinds(party: Party) -> set[str]:
        return {"name" if name.endswith("Name") else name for name in _TELLING if name in party.properties}

    if not kinds(left) & kinds(right) or left_key.listed or right_key.listed:
        return None
    theirs = words(right, right_key, left_key.values)
    ours = words(left, left_key, theirs["key"])
    compared = ours["key"].n_unique()
    return ours.join(theirs, on=["key", "word"])["key"].n_unique() / compared if compared else None


def _propose_shared_codes(parties: list[Party]) -> None:
    """Proposes a code that two sources hold under one property, such as a loyalty number."""
    holders: dict[tuple[str, str], list[tuple[Party, Column]]] = {}
    for party in parties:
        for name, column in party.properties.items():
            if (
                column in party.keys
                and not column.header.foreign
                and column.name not in _linked(party.mapping)
            ):
                holders.setdefault((party.mapping.type, name), []).append((party, column))
    for (_, name), holding in holders.items():
        for party, column in holding:
            if column.name not in party.fresh or len(holding) < 2 or column.variety < 0.5:
                continue
            for other, other_column in holding:
                if other is party or other_column.raw.is_in(column.values.implode()).sum() < _FEWEST_SHARED:
                    continue
                if (_agreement(party, column, other, other_column) or 0) >= _AGREEMENT:
                    _add_identifier({party: column, other: other_column}, name, strong=False)


def _linked(mapping: Mapping) -> set[str]:
    return {*mapping.identifiers.values(), *(edge.column for edge in mapping.edges)}


def _identifier_name(target: Party) -> str:
    assert target.id is not None
    return camel_case(target.id.name if target.id.header.words else f"{target.profile.name} id")


def _add_identifier(ends: dict[Party, Column], name: str, *, strong: bool) -> None:
    """Names both columns as one identifier, under the name that either has already."""

    def listed(party: Party) -> dict[str, str]:
        return party.mapping.identifiers | ({} if strong else party.mapping.proposed.identifiers)

    name = next(
        (n for party, column in ends.items() for n, c in listed(party).items() if c == column.name), name
    )
    if any(listed(party).get(name, column.name) != column.name for party, column in ends.items()):
        return
    for party, column in ends.items():
        mapping, entry = party.mapping, {name: column.name}
        if strong:
            party.mapping = mapping.model_copy(update={"identifiers": mapping.identifiers | entry})
        elif name not in mapping.identifiers:
            proposed = mapping.proposed.model_copy(
                update={"identifiers": mapping.proposed.identifiers | entry}
            )
            party.mapping = mapping.model_copy(update={"proposed": proposed})


def _add_edge(party: Party, edge: Edge, *, strong: bool) -> None:
    mapping = party.mapping
    if any(
        (other.column, other.to) == (edge.column, edge.to) for other in mapping.edges + mapping.proposed.edges
    ):
        return
    if strong and edge.column not in _linked(mapping):
        party.mapping = mapping.model_copy(update={"edges": (*mapping.edges, edge)})
    else:
        proposed = mapping.proposed.model_copy(update={"edges": (*mapping.proposed.edges, edge)})
        party.mapping = mapping.model_copy(update={"proposed": proposed})


def _edge_type(party: Party, column: Column, target: Party, vocabulary: Vocabulary) -> str:
    header = column.header
    stem = squashed(column.name).removesuffix("id")
    if named := next((name for name in vocabulary.edges if squashed(name) == stem), None):
        return named
    match core_ancestor(party.mapping.type, vocabulary), core_ancestor(target.mapping.type, vocabulary):
        case "Person", "Person":
            return "reportsTo" if "manager" in header.qualifiers else "relatedTo"
        case "Person", "Organization" if header.subject == "Organization" or "employer" in header.words:
            return "worksFor"
        case "Transaction", "Person" | "Organization" if not header.foreign or "owner" in header.words:
            return "belongsTo"
        case "Transaction", "Transaction" if header.subject == "Account":
            return "belongsTo"
        case start, "Place" if start != "Place":
            return "locatedAt"
    return "partOf" if "parent" in header.qualifiers else "relatedTo"
