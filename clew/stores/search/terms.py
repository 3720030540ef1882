"""The terms under which values are indexed.

Folded text is ASCII, so a mark from outside ASCII sets a kind of term apart, and nothing that a user types
can imitate it. All the values of one form are handled as one text, with a line for each: that is several
times as fast as expressions on a column, for a batch of one as for a bulk load.
"""

import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from clew.model.changes import ChangeBatch
from clew.model.vocabulary import Property, ValueType
from clew.stores.frames import (
    Integers,
    arrow,
    categories,
    integers,
    joined,
    repeats,
    stable_order,
    starts,
    texts,
)
from clew.stores.runs import Pairs

# Turns folded lines into as many lines of terms, which spaces separate.
Form: TypeAlias = Callable[[str], str]

NAME_MARK, EMAIL_MARK, PHONE_MARK, TYPE_MARK = "§", "¤", "¬", "¶"
SEPARATORS = "".join(set(map(chr, range(128))) - set(string.ascii_lowercase + string.digits + "\n"))
APOSTROPHES = "'`’ʼ"
URL_START = r"(?i)\b(?:https?://(?:www\.)?|www\.)"
NAME_TYPES = {ValueType.PERSON_NAME, ValueType.GIVEN_NAME, ValueType.FAMILY_NAME}
NAME_PROPERTIES = {"name", "alias"}
_SPACED, _JOINED = str.maketrans(SEPARATORS, " " * len(SEPARATORS)), str.maketrans("", "", SEPARATORS)
_NO_TERMS = arrow([mark.encode() for mark in ("", NAME_MARK, EMAIL_MARK, PHONE_MARK)])
_LEFT_OUT = -1
_NOT_UTF8 = b"\xff"


@dataclass(frozen=True)
class Documents:
    terms: Pairs
    """The terms of the live entities, each with its entity's row in the batch."""
    name_lengths: Integers
    """For each entity, the number of words in its name."""
    words: list[str]
    """The distinct words that a misspelling may stand for."""


@dataclass(frozen=True)
class _Section:
    lines: str
    owners: Integers
    """For each line, the row of its entity."""
    spellable: bool = False


def folded(lines: str) -> str:
    """Lower-case ASCII, in which O'Brien is one word. Values and the texts that seek them both pass here."""
    for apostrophe in APOSTROPHES:
        lines = lines.replace(apostrophe, "")
    if not lines.isascii():
        from clew.clean import fold  # with all the cleaners, which most reads can do without

        column = pl.Series([lines]).str.split("\n")[0]
        foreign = (column.str.len_bytes() != column.str.len_chars()).arg_true()
        lines = column.scatter(foreign, fold(column.gather(foreign)).fill_null("")).str.join("\n").item()
    return lines.lower()


def documents(batch: ChangeBatch) -> Documents:
    """Takes a batch that has entities."""
    entities = batch.changes.entities
    rows = np.arange(entities.height)
    [names] = _lines(texts(entities["name"].fill_null("")), np.array([0, entities.height]))
    types = _marked(TYPE_MARK, "\n".join(entities["type"].to_list()))
    sections = [_Section(_name(names), rows, spellable=True), _Section(types, rows), *_values(batch)]
    by_line = _terms([section.lines for section in sections])
    sizes = [len(section.owners) for section in sections]
    owners = np.concatenate([section.owners for section in sections])[by_line.numbers]
    spellable = np.repeat([section.spellable for section in sections], sizes)[by_line.numbers]
    return Documents(
        terms=replace(by_line, numbers=owners).where(entities["live"].to_numpy()[owners]),
        name_lengths=np.bincount(by_line.numbers, minlength=entities.height)[: entities.height],
        words=_plain_words(by_line.where(spellable)),
    )


def _terms(parts: list[str]) -> Pairs:
    """Each term with the number of its line, counting through all the parts."""
    import pyarrow.compute as pc

    lines = pc.split_pattern(pc.split_pattern(arrow([part.encode() for part in parts]), "\n").values, " ")
    encoded = lines.values.dictionary_encode()
    places = integers(encoded.indices)
    blank = pl.Series(pc.is_in(encoded.dictionary, _NO_TERMS)).to_numpy()
    return Pairs(encoded.dictionary, places, integers(lines.value_parent_indices())).where(~blank[places])


def _plain_words(terms: Pairs) -> list[str]:
    import pyarrow.compute as pc

    used = terms.keys.take(arrow(np.flatnonzero(np.bincount(terms.places))))
    unmarked = pc.utf8_ltrim(used.view(pa.large_string()), NAME_MARK)
    return list(unmarked.filter(pc.ascii_is_alpha(unmarked)).to_pylist())


def _values(batch: ChangeBatch) -> Iterator[_Section]:
    """The valid values, chosen or not, in each of their forms."""
    entities, values = batch.changes.entities, batch.changes.values
    (types, kinds), (names, places) = categories(entities["type"]), categories(values["property"])
    groups: dict[tuple[Form, ...], int] = {}
    group_of = np.zeros((len(types), len(names), 2), np.int64)
    for (kind, type_name), (place, name) in product(enumerate(types), enumerate(names)):
        if declared := batch.properties.get(type_name, {}).get(name):
            by_choice = (_forms(name, declared, chosen) for chosen in (False, True))
            group_of[kind, place] = [groups.setdefault(forms, len(groups)) for forms in by_choice]

    owners = integers(values["entity"])
    group = group_of[kinds[owners], places, integers(values["chosen"])]
    group[(values["status"] == "invalid").to_numpy()] = _LEFT_OUT
    # A repeat adds no terms, unless it takes other forms than the row before.
    group[1:][repeats(values)[1:] & (group[1:] == group[:-1])] = _LEFT_OUT
    rows = stable_order(group)[np.count_nonzero(group == _LEFT_OUT) :]
    cuts = starts(group[rows], len(groups))
    by_group = _lines(texts(values["value"]).take(arrow(rows)), cuts)
    for forms, lines, (start, end) in zip(groups, by_group, pairwise(cuts), strict=True):
        if start < end:
            for formed in dict.fromkeys(form(lines) for form in forms):
                yield _Section(formed, owners[rows[start:end]], spellable=forms in ((_name,), (_words,)))


def _lines(items: pa.Array, cuts: Integers) -> list[str]:
    """From each cut to the next, one folded text with a line for each item."""
    wholes = joined(items, cuts, _NOT_UTF8).to_pylist()
    return [folded(whole.replace(b"\n", b" ").replace(_NOT_UTF8, b"\n").decode()) for whole in wholes]


def _forms(name: str, declared: Property, chosen: bool) -> tuple[Form, ...]:
    if name in NAME_PROPERTIES or declared.type in NAME_TYPES:
        # A rival name finds its entity, but behind one that is shown under that name.
        return (_name,) if chosen else (_words,)
    forms: dict[ValueType, tuple[Form, ...]] = {
        ValueType.EMAIL: (_email, _later_words),
        ValueType.PHONE: (_phone,),
        ValueType.CODE: (_words, _joined),
        ValueType.POSTCODE: (_words, _joined),
        ValueType.DATE: (_joined,),
        ValueType.BIRTH_DATE: (_joined,),
    }
    return forms.get(declared.type, (_words,))


def _words(lines: str) -> str:
    return lines.translate(_SPACED)


def _joined(lines: str) -> str:
    return lines.translate(_JOINED)


def _name(lines: str) -> str:
    return _marked(NAME_MARK, _words(lines))


def _email(lines: str) -> str:
    return _marked(EMAIL_MARK, _joined(lines))


def _later_words(lines: str) -> str:
    """An email's first word is left out: it is usually unique, and a prefix of the whole."""
    return _words(re.sub("\n[a-z0-9]+", "\n", "\n" + lines)[1:])


def _phone(lines: str) -> str:
    """Backwards, so that a number typed without its country or area code is a prefix. Drops extensions."""
    numbers = re.sub(r"[a-z](?<=\d[a-z]).*", "", _joined(lines.replace("#", "x")))
    backwards = re.sub("\n0+", "\n", "\n" + numbers)[:0:-1]  # which also reverses the order of the lines
    return _marked(PHONE_MARK, "\n".join(backwards.split("\n")[::-1]))


def _marked(mark: str, lines: str) -> str:
    return mark + lines.replace(" ", " " + mark).replace("\n", "\n" + mark)
