"""Keeps what was purged from coming back: the marks that a purge leaves, and the rows that they stop.

A mark is the keyed hash of several facts together, so that nothing a household shares is enough alone.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

import polars as pl

from clew.clean import clean_records
from clew.clean.kernels import repeated
from clew.hub.erasure.traces import BETWEEN, MARKS, digests, key_digests
from clew.hub.journal import JournalState
from clew.model.clues import raw_rows, row_texts
from clew.model.mapping import Mapping
from clew.model.vocabulary import ValueType

Reach = Literal["subject", "record", "row"]
"""What a purge suppresses: the same person or thing anywhere, the same record, or the very same row."""

FACTS = pl.Schema({"record": pl.UInt32(), "role": pl.String(), "key": pl.String(), "value": pl.String()})
_ROLES = {
    ValueType.BIRTH_DATE: "birth",
    ValueType.EMAIL: "email",
    ValueType.CODE: "code",
    ValueType.PHONE: "shared",
    ValueType.STREET: "shared",
    ValueType.URL: "shared",
}
_NAMES = {"givenName": "given", "familyName": "family", "nameSuffix": "suffix"}
_ANCHOR_VALUES = 2**24  # so few that an anchor confirms no guess
_NONE, _ANY = "", "*"
_KEY = pl.col("key")


def facts_of(source: str, rows: pl.DataFrame, mapping: Mapping | None, state: JournalState) -> pl.DataFrame:
    """What tells who each row is about (FACTS). Roles: id, identifier, name, and those of the two tables."""
    ids = rows.with_row_index("record").select("record", value="id").drop_nulls()
    found = [ids.with_columns(role=pl.lit("id"), key=_joined(pl.lit(source), "value"))]
    if mapping:
        vocabulary = state.declared
        cleaned = clean_records(
            raw_rows(rows), _telling(mapping, state), vocabulary, datetime.now(UTC).date()
        )
        keyed = cleaned.identifiers.with_columns(key=_joined("identifier", "value"))
        found.append(keyed.with_columns(role=pl.lit("identifier")))
        for (type_name, name), values in cleaned.values.items():
            if role := _role(type_name, name, state):
                found.append(
                    values.filter(pl.col("status") != "invalid", _KEY != "").with_columns(role=pl.lit(role))
                )
    facts = pl.concat([FACTS.to_frame(), *(frame[FACTS.names()] for frame in found)])
    return facts.vstack(_whole_names(facts))


def own_keys(facts: pl.DataFrame) -> pl.DataFrame:
    """The codes and emails that are one person's. An email must echo their name, as info@ does not."""
    starts = _of(facts, "given", "family").select("record", start=_KEY.str.head(3))
    emails = _of(facts, "email").join(starts, on="record", how="left")
    echoing = _KEY.str.split("@").list.first().str.contains(pl.col("start"), literal=True)
    codes = _of(facts, "code").filter(_KEY.str.extract_all(".").list.n_unique() > 3)
    return emails.filter(echoing).drop("start").vstack(codes).unique()


def marks_of(key: bytes, facts: pl.DataFrame, rows: pl.DataFrame, reach: Reach) -> pl.DataFrame:
    """`rows` has each record's `subject`, and its `row` text unless it is a delete (MARKS)."""
    facts = facts.with_columns(owner=rows["subject"].gather(facts["record"]))
    if reach != "subject":
        facts = _of(facts, "id", "given", "family", "name")
    anchors = _anchors(facts if reach == "subject" else _of(facts, "id"))
    texts = _rows(facts, rows["row"]) if reach == "row" else _texts(facts, own_keys(facts), erased=True)
    keys = _of(facts, *{"subject": ("id", "identifier"), "record": ("id",), "row": ()}[reach])
    parts = keys["key"].str.splitn(BETWEEN, 2).struct.rename_fields(["identifier", "value"]).struct.unnest()
    return pl.concat(
        [
            _marks(anchors["owner"], "anchor", digests(key, anchors["key"]) % _ANCHOR_VALUES),
            _marks(texts["owner"], "mark", digests(key, texts["text"])),
            _marks(keys["owner"], "key", key_digests(key, parts)),
        ]
    ).unique()


def line_marks(key: bytes, lines: pl.DataFrame) -> pl.DataFrame:
    """For each `subject` and the `text` of a quarantined line."""
    return _marks(lines["subject"], "mark", _line_digests(key, lines["text"]))


@dataclass(frozen=True)
class Sieve:
    source: str
    mapping: Mapping | None
    state: JournalState
    key: bytes

    @classmethod
    def of(cls, source: str, mapping: Mapping | None, state: JournalState) -> Self | None:
        """None if nothing is suppressed there."""
        if not state.journal or state.marks.is_empty() or state.holds_on(source):
            return None
        return cls(source, mapping, state, state.journal.hashing_key)

    def rows(self, rows: pl.DataFrame, known: pl.Series) -> pl.Series:
        """Flags those to suppress. The `known` ids are of records that were left, and may still change."""
        facts = facts_of(self.source, rows, self.mapping, self.state).with_columns(owner="record")
        anchors = _anchors(facts)
        near = self._has("anchor", digests(self.key, anchors["key"]) % _ANCHOR_VALUES)
        facts = facts.filter(pl.col("record").is_in(anchors["record"].filter(near).implode()))
        if facts.is_empty():
            return pl.repeat(False, rows.height, eager=True)
        new = facts.filter(~rows["id"].gather(facts["record"]).is_in(known.implode()).fill_null(False))
        texts = _texts(new, _of(new, "email", "code"), erased=False).vstack(_rows(facts, row_texts(rows)))
        stopped = texts["owner"].filter(self._has("mark", digests(self.key, texts["text"])))
        return pl.int_range(rows.height, dtype=pl.UInt32, eager=True).is_in(stopped.implode())

    def lines(self, texts: pl.Series) -> pl.Series:
        """The same for lines that would be quarantined."""
        return self._has("mark", _line_digests(self.key, texts))

    def _has(self, kind: str, hashed: pl.Series) -> pl.Series:
        return hashed.is_in(self.state.marks.filter(kind=kind)["digest"].implode())


def _texts(facts: pl.DataFrame, own: pl.DataFrame, *, erased: bool) -> pl.DataFrame:
    """Each `text` by which an `owner` is known. `erased`: they are subjects, and not arriving rows."""

    def starting(word: str, some: pl.DataFrame) -> pl.DataFrame:
        return some.select("owner", text=_joined(pl.lit(word), "key")).unique()

    def and_(texts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        together = texts.join(others.select("owner", "key").unique(), on="owner")
        return together.select("owner", text=_joined("text", "key"))

    def unless_other(texts: pl.DataFrame, *roles: str) -> pl.DataFrame:
        """The two sides then have a text in common if they agree in these roles, or one has no such fact."""
        stated = _of(facts, *roles)
        silent = texts.join(stated, on="owner", how="anti")
        always, otherwise = (_NONE, _ANY) if erased else (_ANY, _NONE)
        rest = (
            some.with_columns(text=_joined("text", pl.lit(sign)))
            for some, sign in ((texts, always), (silent, otherwise))
        )
        return pl.concat([and_(texts, stated), *rest])

    names = starting("name", _of(facts, "name"))
    return pl.concat(
        [
            starting("identifier", _of(facts, "identifier")),
            unless_other(starting("id", _of(facts, "id")), "given", "family", "name"),
            and_(names, _of(facts, "birth")),
            unless_other(and_(names, _of(facts, "email", "code", "shared")), "birth"),
            unless_other(unless_other(starting("own", own), "given"), "birth"),
        ]
    )


def _rows(facts: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    ids = _of(facts, "id")
    return ids.select("owner", text=_joined(pl.lit("row"), "key", rows.gather(ids["record"]))).drop_nulls()


def _anchors(facts: pl.DataFrame) -> pl.DataFrame:
    return _of(facts, "id", "identifier", "name", "email", "code")


def _whole_names(facts: pl.DataFrame) -> pl.DataFrame:
    """People's, whichever way round their two parts are."""
    given, family, suffix = (
        _of(facts, role).select("record", _KEY.alias(role)) for role in ("given", "family", "suffix")
    )
    both = given.join(family, on="record").join(suffix, on="record", how="left")
    parts = pl.min_horizontal("given", "family"), pl.max_horizontal("given", "family"), pl.col("suffix")
    key = pl.concat_str(parts, separator=" ", ignore_nulls=True)
    return both.select("record", role=pl.lit("name"), key=key, value=pl.lit(None, pl.String))


def _role(type_name: str, name: str, state: JournalState) -> str | None:
    if (declared := state.declared.types[type_name].properties.get(name)) is None:
        return None
    if name == "name":
        return None if declared.type is ValueType.PERSON_NAME else "name"
    return _NAMES.get(name) or _ROLES.get(declared.type)


def _telling(mapping: Mapping, state: JournalState) -> Mapping:
    """Without the kept columns and the edges, which identify nobody."""
    columns = {name: tuple(t for t in targets if not t.kept) for name, targets in mapping.columns.items()}
    return mapping.model_copy(update={"columns": columns, "edges": ()})


def _line_digests(key: bytes, texts: pl.Series) -> pl.Series:
    return digests(key, f"line{BETWEEN}" + texts.fill_null("").str.strip_chars())


def _marks(subjects: pl.Series, kind: str, hashed: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"subject": subjects, "kind": repeated(kind, len(hashed)), "digest": hashed}).cast(
        MARKS
    )


def _of(facts: pl.DataFrame, *roles: str) -> pl.DataFrame:
    return facts.filter(pl.col("role").is_in(roles))


def _joined(*parts: pl.Expr | pl.Series | str) -> pl.Expr:
    return pl.concat_str(parts, separator=BETWEEN)
