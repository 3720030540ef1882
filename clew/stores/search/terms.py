"""The terms under which values are indexed.

Folded text is ASCII, and FTS5's `ascii` tokenizer takes any other character for a letter. So a mark from
outside ASCII sets a kind of term apart, and nothing that a user types can imitate it.
"""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from clew.clean import fold
from clew.model.changes import ChangeBatch
from clew.model.vocabulary import Property, ValueType
from clew.stores.frames import by_property, joined_by_entity, repeats

NAME_MARK, EMAIL_MARK, PHONE_MARK, TYPE_MARK = "§", "¤", "¬", "¶"
ALPHABET = string.ascii_lowercase + string.digits
SEPARATORS = [chr(code) for code in range(128) if chr(code) not in ALPHABET]
APOSTROPHES = ["'", "`", "’", "ʼ"]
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
    texts = texts.str.replace_many(APOSTROPHES, [""]).str.to_lowercase()
    foreign = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    return texts.scatter(foreign, fold(texts.gather(foreign)).fill_null("")) if foreign.len() else texts


def type_term(type_name: str) -> str:
    return TYPE_MARK + type_name.encode().hex()  # the tokenizer would lose the letter case


def documents(batch: ChangeBatch) -> Documents:
    entities = batch.changes.entities
    names = folded(entities["name"].fill_null(""))
    types = {name: type_term(name) for name in entities["type"].unique()}
    numbered = pl.DataFrame({"text": names}).with_row_index("entity")
    parts = [numbered.with_columns(_name(pl.col("text")))]
    prose = [names]
    for form, rows in _values(batch):
        texts = folded(rows["value"])
        parts.append(rows.select("entity", text=form(pl.lit(texts))))
        if form in (_name, _words):
            prose.append(texts.unique())
    terms = joined_by_entity(pl.concat(parts), entities.height, " ")
    return Documents(
        terms=terms + " " + entities["type"].replace(types),
        name_lengths=names.str.count_matches("[a-z0-9]+"),
        words=_spellable(pl.concat(prose)),
    )


def _values(batch: ChangeBatch) -> Iterator[tuple[Callable[[pl.Expr], pl.Expr], pl.DataFrame]]:
    """The valid values of each property, chosen or not, with the form in which they are indexed."""
    values = batch.changes.values.filter(pl.col("status") != "invalid")
    values = values.select("entity", "property", "value").filter(~repeats())
    types = batch.changes.entities["type"]
    for type_name, properties in batch.properties.items():
        for name, rows in by_property(values.filter((types == type_name).gather(values["entity"]))).items():
            yield _form(name, properties[name]), rows


def _form(name: str, declared: Property) -> Callable[[pl.Expr], pl.Expr]:
    if name in NAME_PROPERTIES or declared.type in NAME_TYPES:
        return _name
    return {
        ValueType.EMAIL: _email,
        ValueType.PHONE: _phone,
        ValueType.CODE: _code,
        ValueType.POSTCODE: _code,
        ValueType.DATE: _joined,
        ValueType.BIRTH_DATE: _joined,
    }.get(declared.type, _words)


def _words(text: pl.Expr) -> pl.Expr:
    return text


def _joined(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(SEPARATORS, [""])


def _name(text: pl.Expr) -> pl.Expr:
    return (NAME_MARK + text.str.replace_many(SEPARATORS, [f" {NAME_MARK}"])).alias("text")


def _code(text: pl.Expr) -> pl.Expr:
    return text + " " + _joined(text)


def _email(text: pl.Expr) -> pl.Expr:
    """Whole, and as words. The first word is left out: it is usually unique, and a prefix of the whole."""
    return text.str.strip_chars_start(ALPHABET) + f" {EMAIL_MARK}" + _joined(text)


def _phone(text: pl.Expr) -> pl.Expr:
    """Backwards, so that a number typed without its country or area code is a prefix. Drops extensions."""
    number = text.str.replace(r"(\d)[^\da-z]*[a-z#].*", "$1")
    return PHONE_MARK + _joined(number).str.reverse()


def _spellable(texts: pl.Series) -> pl.Series:
    words = texts.str.replace_many(SEPARATORS, [" "]).str.split(" ").explode().unique()
    return words.filter(words.str.contains("^[a-z]{2,}$"))
