"""The terms under which values are indexed.

A term is a mark, which tells its kind, and then lower-case letters and digits. All the values of one form are
handled as one text, with a line for each: that is several times as fast as expressions on a column, for a
batch of one as for a bulk load.
"""

import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clew.model.vocabulary import Property, ValueType
from clew.stores.batch import Batch
from clew.stores.frames import (
    Integers,
    Mask,
    categories,
    integers,
    joined,
    listed,
    pieces,
    starts,
    taken,
    texts,
)
from clew.stores.runs import Pairs
from clew.stores.search.covering import Covered, covered
from clew.stores.search.fields import Field

WORD_MARK, NAME_MARK, CODE_MARK, EMAIL_MARK, PHONE_MARK = "WNCEP"
SPELLABLE = WORD_MARK + NAME_MARK
"""A misspelling can stand for a term of these kinds."""
SEPARATORS = "".join(set(map(chr, range(128))) - set(string.ascii_lowercase + string.digits + "\n"))
APOSTROPHES = "'`’ʼ"
URL_START = r"(?i)\b(?:https?://(?:www\.)?|www\.)"
NAME_TYPES = {ValueType.PERSON_NAME, ValueType.GIVEN_NAME, ValueType.FAMILY_NAME}
NAME_PROPERTIES = {"name", "alias"}
_SPACED, _JOINED = str.maketrans(SEPARATORS, " " * len(SEPARATORS)), str.maketrans("", "", SEPARATORS)
_FOREIGN = re.compile(r"([^\x00-\x7f][^\x00-\x7f]*)")  # `re` finds this twice as fast as with a `+`
_WITHIN_LINE = str.maketrans("\n", " ", APOSTROPHES)
_LEFT_OUT = -1
_NOT_UTF8 = b"\xff"


@dataclass(frozen=True)
class Documents:
    terms: Pairs
    """The terms of the live entities. Each has its entity's row in the batch, plus its field's number."""
    name_lengths: Integers
    """For each entity, the number of words in its name."""
    words: list[str]
    """The distinct terms that a misspelling may stand for."""


class Form(NamedTuple):
    mark: str
    words: Callable[[str], str]
    """Turns folded lines into as many lines of words, which spaces separate."""

    def of_each(self, values: list[str]) -> list[list[str]]:
        lines = self.words(folded("\n".join(value.replace("\n", " ") for value in values)))
        return [line.split() for line in lines.split("\n")][: len(values)]


def folded(lines: str) -> str:
    """Lower-case ASCII, in which O'Brien is one word. Values and the texts that seek them both pass here."""
    for apostrophe in APOSTROPHES:
        lines = lines.replace(apostrophe, "")
    if not lines.isascii():
        parts = _FOREIGN.split(lines)
        spelt = {letters: _romanised(letters) for letters in set(parts[1::2])}
        parts[1::2] = map(spelt.__getitem__, parts[1::2])
        lines = "".join(parts)
    return lines.lower()


def _romanised(letters: str) -> str:
    from anyascii import anyascii

    return anyascii(letters.lower()).translate(_WITHIN_LINE)


def documents(batch: Batch, numbered: Callable[[list[Field]], Integers]) -> Documents:
    """Takes a batch that has entities. The numbers of fields must leave the bits of a row free."""
    entities = batch.entities
    live, (types, kinds) = entities["live"].to_numpy(), categories(entities["type"])
    [names] = _lines(texts(entities["name"]).fill_null(listed([b""])[0]), np.array([0, entities.height]))
    named = _terms(NAME_MARK, _words(names), np.arange(entities.height))
    stated = []
    for column, wanted, rows in [Covered("", live, np.ones_like(batch.values.invalid)), *covered(batch)]:
        of_names, of_values = _fields(batch, types, kinds, column, numbered)
        own = replace(named, numbers=named.numbers + of_names[named.numbers]).where(wanted[named.numbers])
        stated += [(NAME, own), *_values(batch, types, kinds, batch.values.owners + of_values, rows)]
    return Documents(
        terms=Pairs.concatenated([pairs for _, pairs in stated]),
        name_lengths=np.bincount(named.numbers, minlength=entities.height),
        words=_plain_words(
            pa.concat_arrays([pairs.keys for form, pairs in stated if form.mark in SPELLABLE])
        ),
    )


def _fields(
    batch: Batch, types: list[str], kinds: Integers, consent: str, numbered: Callable[[list[Field]], Integers]
) -> tuple[Integers, Integers]:
    """The number of the field of each entity's name, and of each value."""
    values, audiences = batch.values, batch.audiences
    properties = [*values.properties, "name"]
    shape = len(audiences.distinct), len(types), len(properties)
    cells = np.concatenate(
        [
            (audiences.of_entities * shape[1] + kinds) * shape[2] + len(values.properties),
            (audiences.of_values * shape[1] + kinds[values.owners]) * shape[2] + values.places,
        ]
    )
    numbers = np.bincount(cells)
    used = np.flatnonzero(numbers)
    places = zip(*np.unravel_index(used, shape), strict=True)
    numbers[used] = numbered(
        [Field(types[t], properties[p], audiences.distinct[a], consent) for a, t, p in places]
    )
    return numbers[cells[: len(kinds)]], numbers[cells[len(kinds) :]]


def _terms(mark: str, lines: str, owners: Integers) -> Pairs:
    """Each word of the lines as a term, with the owner of its line."""
    text = np.frombuffer(bytearray(f"\n{lines}\n", "ascii"), np.uint8)
    # The space or line break before each word becomes its mark, so the terms lie end to end.
    [gaps] = (text <= ord(" ")).nonzero()
    [breaks] = (text[gaps] == ord("\n")).nonzero()
    text[gaps] = ord(mark)
    encoded = pieces(text, gaps).dictionary_encode()
    terms = Pairs(encoded.dictionary, integers(encoded.indices), owners.repeat(breaks[1:] - breaks[:-1]))
    return terms.where(gaps[1:] - gaps[:-1] > len(mark))


def _plain_words(terms: pa.Array) -> list[str]:
    import pyarrow.compute as pc

    spelt = terms.view(pa.large_string())
    return list(spelt.filter(pc.ascii_is_alpha(spelt)).unique().to_pylist())


def _values(
    batch: Batch, types: list[str], kinds: Integers, numbers: Integers, wanted: Mask
) -> Iterator[tuple[Form, Pairs]]:
    """The valid values, chosen or not, in each of their forms. `kinds` has each entity's place in `types`."""
    values = batch.values
    groups: dict[tuple[Form, ...], int] = {}
    group_of = np.full((len(types), len(values.properties), 2), _LEFT_OUT, np.int8)
    for (kind, type_name), (place, name) in product(enumerate(types), enumerate(values.properties)):
        if declared := batch.properties.get(type_name, {}).get(name):
            by_choice = (forms_of(name, declared, chosen) for chosen in (False, True))
            group_of[kind, place] = [groups.setdefault(forms, len(groups)) for forms in by_choice]

    group = group_of[kinds[values.owners], values.places, values.chosen.view(np.uint8)]
    group[values.invalid | ~wanted] = _LEFT_OUT
    # A repeat adds no terms, unless it takes other forms or another field than the row before.
    group[1:][values.repeated[1:] & (group[1:] == group[:-1]) & (numbers[1:] == numbers[:-1])] = _LEFT_OUT
    rows = group.argsort(kind="stable")[np.count_nonzero(group == _LEFT_OUT) :]
    cuts = starts(group[rows], len(groups))
    by_group = _lines(taken(values.texts, rows), cuts)
    for forms, lines, (start, end) in zip(groups, by_group, pairwise(cuts), strict=True):
        if start < end:
            distinct = {(form.mark, form.words(lines)): form for form in forms}
            for (_, words), form in distinct.items():
                yield form, _terms(form.mark, words, numbers[rows[start:end]])


def _lines(items: pa.Array, cuts: Integers) -> list[str]:
    """From each cut to the next, one folded text with a line for each item."""
    wholes = joined(items, cuts, _NOT_UTF8).to_pylist()
    return [folded(whole.replace(b"\n", b" ").replace(_NOT_UTF8, b"\n").decode()) for whole in wholes]


def forms_of(name: str, declared: Property, chosen: bool) -> tuple[Form, ...]:
    if name in NAME_PROPERTIES or declared.type in NAME_TYPES:
        # A rival name finds its entity, but behind one that is shown under that name.
        return (NAME,) if chosen else (_PROSE,)
    return _FORMS.get(declared.type, (_PROSE,))


def _words(lines: str) -> str:
    return lines.translate(_SPACED)


def _joined(lines: str) -> str:
    return lines.translate(_JOINED)


def _later_words(lines: str) -> str:
    """An email's first word is left out: it is usually unique, and a prefix of the whole."""
    return _words(re.sub("\n[a-z0-9]+", "\n", "\n" + lines)[1:])


def _phone(lines: str) -> str:
    """Backwards, so that a number typed without its country or area code is a prefix. Drops extensions."""
    numbers = re.sub(r"[a-z](?<=\d[a-z]).*", "", _joined(lines.replace("#", "x")))
    backwards = re.sub("\n0+", "\n", "\n" + numbers)[:0:-1]  # which also reverses the order of the lines
    return "\n".join(backwards.split("\n")[::-1])


NAME, _PROSE = Form(NAME_MARK, _words), Form(WORD_MARK, _words)
_PARTS, _WHOLE = Form(CODE_MARK, _words), Form(CODE_MARK, _joined)
_FORMS: dict[ValueType, tuple[Form, ...]] = {
    ValueType.EMAIL: (Form(EMAIL_MARK, _joined), Form(CODE_MARK, _later_words)),
    ValueType.PHONE: (Form(PHONE_MARK, _phone),),
    ValueType.CODE: (_PARTS, _WHOLE),
    ValueType.POSTCODE: (_PARTS, _WHOLE),
    ValueType.DATE: (_WHOLE,),
    ValueType.BIRTH_DATE: (_WHOLE,),
}
