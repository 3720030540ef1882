"""The terms under which values are indexed.

Folded text is ASCII, and FTS5's `ascii` tokenizer takes any other character for a letter. So a mark from
outside ASCII sets a kind of term apart, and nothing that a user types can imitate it.
"""

import string
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from clew.model.changes import ChangeBatch
from clew.model.vocabulary import ValueType
from clew.stores.frames import joined_by_entity, repeats

Form: TypeAlias = Callable[[pl.Expr], pl.Expr]

NAME_MARK, EMAIL_MARK, PHONE_MARK, TYPE_MARK = "§", "¤", "¬", "¶"
ALPHABET = string.ascii_lowercase + string.digits
SEPARATORS = [chr(code) for code in range(128) if chr(code) not in ALPHABET]
APOSTROPHE = "['`’ʼ]"
URL_START = r"(?i)\b(?:https?://(?:www\.)?|www\.)"
NAME_TYPES = {ValueType.PERSON_NAME, ValueType.GIVEN_NAME, ValueType.FAMILY_NAME}
NAME_PROPERTIES = {"name", "alias"}


@dataclass(frozen=True)
class Documents:
    terms: pl.Series
    """For each entity of a batch, its terms as one text."""
    name_lengths: pl.Series
    """For each entity, the number of words in its name."""
    words: pl.Series
    """The distinct words that a misspelling may stand for."""


def folded(texts: pl.Series) -> pl.Series:
    """Lower-case ASCII, in which O'Brien is one word. Values and the texts that seek them both pass here."""
    texts = texts.str.replace_all(APOSTROPHE, "").str.to_lowercase()
    foreign = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if foreign.is_empty():
        return texts
    from clew.clean import fold  # with all the cleaners, which most reads can do without

    return texts.scatter(foreign, fold(texts.gather(foreign)).fill_null(""))


def type_term(type_name: str) -> str:
    return TYPE_MARK + type_name.encode().hex()  # the tokenizer would lose the letter case


def documents(batch: ChangeBatch) -> Documents:
    entities = batch.changes.entities
    names = folded(entities["name"].fill_null(""))
    by_form = _values(batch)
    by_form[_name].append(names.to_frame("value").with_row_index("entity"))
    texts = {form: pl.concat(parts) for form, parts in by_form.items()}
    terms = pl.concat(rows.select("entity", text=form(pl.col("value"))) for form, rows in texts.items())
    types = entities["type"].replace({name: type_term(name) for name in entities["type"].unique()})
    return Documents(
        terms=joined_by_entity(terms, entities.height, " ") + " " + types,
        name_lengths=names.str.count_matches("[a-z0-9]+"),
        words=_spellable(pl.concat(texts[form]["value"] for form in (_name, _words) if form in texts)),
    )


def _values(batch: ChangeBatch) -> dict[Form, list[pl.DataFrame]]:
    """The folded valid values, chosen or not, by the form in which they are indexed."""
    values = batch.changes.values.filter(pl.col("status") != "invalid").drop("record", "status")
    values = values.filter(~repeats())
    types = batch.changes.entities["type"].cast(pl.Categorical).gather(values["entity"])
    values = values.with_columns(value=folded(values["value"]), type=types)
    by_form = defaultdict(list)
    for (type_name, name, chosen), rows in values.partition_by(
        "type", "property", "chosen", as_dict=True
    ).items():
        by_form[_form(name, batch.properties[type_name][name].type, chosen)].append(rows[["entity", "value"]])
    return by_form


def _form(name: str, value_type: ValueType, chosen: bool) -> Form:
    if name in NAME_PROPERTIES or value_type in NAME_TYPES:
        # A rival name finds its entity, but behind one that is shown under that name.
        return _name if chosen else _words
    return {
        ValueType.EMAIL: _email,
        ValueType.PHONE: _phone,
        ValueType.CODE: _code,
        ValueType.POSTCODE: _code,
        ValueType.DATE: _joined,
        ValueType.BIRTH_DATE: _joined,
    }.get(value_type, _words)


def _words(text: pl.Expr) -> pl.Expr:
    return text


def _joined(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(SEPARATORS, [""])


def _name(text: pl.Expr) -> pl.Expr:
    return NAME_MARK + text.str.replace_many(SEPARATORS, [f" {NAME_MARK}"])


def _code(text: pl.Expr) -> pl.Expr:
    return text + " " + _joined(text)


def _email(text: pl.Expr) -> pl.Expr:
    """Whole, and as words. The first word is left out: it is usually unique, and a prefix of the whole."""
    return text.str.strip_chars_start(ALPHABET) + f" {EMAIL_MARK}" + _joined(text)


def _phone(text: pl.Expr) -> pl.Expr:
    """Backwards, so that a number typed without its country or area code is a prefix. Drops extensions."""
    number = text.str.replace(r"(\d)[^\da-z]*[a-z#].*", "$1")
    return PHONE_MARK + _joined(number).str.strip_chars_start("0").str.reverse()


def _spellable(texts: pl.Series) -> pl.Series:
    words = texts.unique().str.replace_many(SEPARATORS, [" "]).str.split(" ").explode().unique()
    return words.filter(words.str.contains("^[a-z]{2,}$"))
