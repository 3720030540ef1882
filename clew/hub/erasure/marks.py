"""The marks by which someone is known again once their records have gone.

A mark is the keyed hash of several facts together, so that nothing a household shares is enough alone.
"""

from datetime import UTC, date, datetime
from typing import Literal

import polars as pl

from clew.clean import clean_column, clean_records
from clew.clean.kernels import repeated
from clew.hub.erasure.traces import BETWEEN, MARKS, digests, key_digests
from clew.hub.state import JournalState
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
_EMAIL = r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+"
_KEY = pl.col("key")


def facts_of(source: str, rows: pl.DataFrame, mapping: Mapping | None, state: JournalState) -> pl.DataFrame:
    """What tells who each row is about (FACTS). Roles: id, identifier, name, and those of the two tables.

    Unless a row is a person's, the keys of its name and identifiers start with its type.
    """
    ids = rows.with_row_index("record").select("record", value="id").drop_nulls()
    found = [ids.with_columns(role=pl.lit("id"), key=_joined(pl.lit(""), pl.lit(source), "value"))]
    if mapping:
        vocabulary = state.declared
        cleaned = clean_records(raw_rows(rows), _telling(mapping, state), vocabulary, _today())
        people = [
            name
            for name in mapping.types
            if {"givenName", "familyName"} <= vocabulary.types[name].properties.keys()
        ]
        kinds = (
            cleaned.records["type"].cast(pl.String).replace(people, "").gather(cleaned.identifiers["record"])
        )
        keyed = cleaned.identifiers.with_columns(key=_joined(kinds, "identifier", "value"))
        found.append(keyed.with_columns(role=pl.lit("identifier")))
        for (type_name, name), values in cleaned.values.items():
            role = _NAMES.get(name) or _ROLES.get(vocabulary.types[type_name].properties[name].type)
            prefix = name if role == "code" else ""
            if type_name not in people:
                role, prefix = ("name", type_name) if name == "name" else (role and "shared", prefix)
            if role:
                usable = values.filter(pl.col("status") != "invalid", _KEY != "")
                found.append(
                    usable.with_columns(
                        role=pl.lit(role), key=_joined(pl.lit(prefix), "key") if prefix else _KEY
                    )
                )
    return pl.concat([FACTS.to_frame(), *(frame[FACTS.names()] for frame in found)])


def own_keys(facts: pl.DataFrame) -> pl.DataFrame:
    """The codes and emails that are one person's. An email must have one of their names, unlike info@."""
    names = _of(facts, "given", "family").filter(_KEY.str.len_chars() > 2)
    emails = _of(facts, "email").join(names.select("record", name=_KEY.str.replace_all(" ", "")), on="record")
    local = _KEY.str.split("@").list.first().str.replace_all("[^a-z]", "")
    codes = _of(facts, "code").filter(pl.col("value").str.extract_all(r"\w").list.n_unique() > 3)
    return emails.filter(local.str.contains(pl.col("name"), literal=True)).drop("name").vstack(codes).unique()


def marks_of(
    key: bytes, facts: pl.DataFrame, rows: pl.DataFrame, reach: Reach, *, any_email: bool = False
) -> pl.DataFrame:
    """`rows` has each record's `subject`, and its `row` text unless it is a delete (MARKS).

    `any_email` counts as the subject's own, for where to hide too much is the lesser harm.
    """
    facts = _with_names(facts)
    facts = facts.with_columns(owner=rows["subject"].gather(facts["record"]))
    if reach != "subject":
        facts = _of(facts, "id", "given", "family", "name")
    anchors = _anchors(facts if reach == "subject" else _of(facts, "id"))
    own = own_keys(facts).vstack(_of(facts, "email")) if any_email else own_keys(facts)
    texts = _rows(facts, rows["row"]) if reach == "row" else _texts(facts, own, erased=True)
    keys = _of(facts, *{"subject": ("id", "identifier"), "record": ("id",), "row": ()}[reach])
    parts = (
        keys["key"]
        .str.splitn(BETWEEN, 3)
        .struct.rename_fields(["type", "identifier", "value"])
        .struct.unnest()
    )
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


def marked_by(key: bytes, facts: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """Each `record` that is of someone who is marked, with the `digest` of the mark."""
    facts = _near(key, facts, marks)
    return _marked(key, _texts(facts, _of(facts, "email", "code"), erased=False), marks)


def marked_rows(key: bytes, facts: pl.DataFrame, rows: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """The same, and each that is the very `row` that was marked."""
    if (facts := _near(key, facts, marks)).is_empty():
        return pl.DataFrame(schema={"record": pl.UInt32, "digest": pl.Int64, "row": pl.Boolean})
    alike = _marked(key, _texts(facts, _of(facts, "email", "code"), erased=False), marks)
    same = _marked(key, _rows(facts, row_texts(rows)), marks)
    return alike.with_columns(row=False).vstack(same.with_columns(row=True))


def marked_lines(key: bytes, texts: pl.Series, marks: pl.DataFrame) -> pl.Series:
    """The rows of the lines that were marked, or have a marked person's own email."""
    found = texts.str.extract_all(_EMAIL).to_frame("text").with_row_index("line").explode("text").drop_nulls()
    emails = clean_column(found["text"], ValueType.EMAIL, today=_today()).drop_nulls("key")
    emails = emails.with_columns(record=found["line"].gather(emails["record"]), role=pl.lit("email"))
    named = marked_by(key, emails[FACTS.names()], marks)["record"]
    return named.append(_has(marks, "mark", _line_digests(key, texts)).arg_true())


def _near(key: bytes, facts: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """Those of the records that have an anchor, each as its own `owner`."""
    anchors = _anchors(facts := _with_names(facts))
    near = anchors["record"].filter(_has(marks, "anchor", digests(key, anchors["key"]) % _ANCHOR_VALUES))
    return facts.filter(pl.col("record").is_in(near.implode())).with_columns(owner="record")


def _marked(key: bytes, texts: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    hashed = digests(key, texts["text"])
    return pl.DataFrame({"record": texts["owner"], "digest": hashed}).filter(_has(marks, "mark", hashed))


def _has(marks: pl.DataFrame, kind: str, hashed: pl.Series) -> pl.Series:
    return hashed.is_in(marks.filter(kind=kind)["digest"].implode())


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


def _with_names(facts: pl.DataFrame) -> pl.DataFrame:
    """With people's whole names, whichever way round their two parts are."""
    given, family, suffix = (
        _of(facts, role).select("record", _KEY.alias(role)) for role in ("given", "family", "suffix")
    )
    both = given.join(family, on="record").join(suffix, on="record", how="left")
    parts = pl.min_horizontal("given", "family"), pl.max_horizontal("given", "family"), pl.col("suffix")
    key = pl.concat_str(parts, separator=" ", ignore_nulls=True)
    return facts.vstack(both.select("record", role=pl.lit("name"), key=key, value=pl.lit(None, pl.String)))


def _today() -> date:
    return datetime.now(UTC).date()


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
