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
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from clew.model.vocabulary import Property, ValueType
from clew.stores.batch import Batch
from clew.stores.frames import Integers, categories, integers, joined, listed, pieces, starts, taken, texts
from clew.stores.runs import Pairs

WORD_MARK, NAME_MARK, EMAIL_MARK, PHONE_MARK, TYPE_MARK = "WNEPT"
SEPARATORS = "".join(set(map(chr, range(128))) - set(string.ascii_lowercase + string.digits + "\n"))
APOSTROPHES = "'`’ʼ"
URL_START = r"(?i)\b(?:https?://(?:www\.)?|www\.)"
NAME_TYPES = {ValueType.PERSON_NAME, ValueType.GIVEN_NAME, ValueType.FAMILY_NAME}
NAME_PROPERTIES = {"name", "alias"}
_SPACED, _JOINED = str.maketrans(SEPARATORS, " " * len(SEPARATORS)), str.maketrans("", "", SEPARATORS)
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


class _Form(NamedTuple):
    mark: str
    words: Callable[[str], str]
    """Turns folded lines into as many lines of words, which spaces separate."""
    spellable: bool = False


@dataclass(frozen=True)
class _Section:
    form: _Form
    lines: str
    """In that form."""
    owners: Integers
    """For each line, the row of its entity."""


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


def documents(batch: Batch) -> Documents:
    """Takes a batch that has entities."""
    entities = batch.changes.entities
    live, (types, kinds) = entities["live"].to_numpy(), categories(entities["type"])
    [names] = _lines(texts(entities["name"]).fill_null(listed([b""])[0]), np.array([0, entities.height]))
    sections = [_Section(_NAME, _words(names), np.arange(entities.height)), *_values(batch, types, kinds)]
    by_line = _terms(sections)
    owners = np.concatenate([section.owners for section in sections])[by_line.numbers]
    spellable = _by_line(sections, lambda form: form.spellable)[by_line.numbers]
    in_names = by_line.numbers[: by_line.numbers.searchsorted(entities.height)]  # their lines come first
    typed = Pairs(listed([(TYPE_MARK + name).encode() for name in types]), kinds, np.arange(entities.height))
    terms = Pairs.concatenated([replace(by_line, numbers=owners), typed])
    return Documents(
        terms=terms if live.all() else terms.where(live[terms.numbers]),
        name_lengths=np.bincount(in_names, minlength=entities.height),
        words=_plain_words(by_line.keys, by_line.places[spellable]),
    )


def _terms(sections: list[_Section]) -> Pairs:
    """Each term with the number of its line, counting through all the sections."""
    lines = "\n".join(["", *(section.lines for section in sections)])
    text = np.frombuffer(bytearray(lines, "ascii"), np.uint8)
    # The space or line break before each word becomes its mark, so the terms lie end to end.
    gaps = np.flatnonzero(text <= ord(" "))
    line_numbers = (text[gaps] == ord("\n")).cumsum() - 1
    text[gaps] = _by_line(sections, lambda form: ord(form.mark))[line_numbers]
    cuts = np.append(gaps, len(text))
    encoded = pieces(text, cuts).dictionary_encode()
    return Pairs(encoded.dictionary, integers(encoded.indices), line_numbers).where(np.diff(cuts) > 1)


def _by_line(sections: list[_Section], trait: Callable[[_Form], int]) -> NDArray[Any]:
    return np.repeat([trait(s.form) for s in sections], [len(s.owners) for s in sections])


def _plain_words(terms: pa.Array, places: Integers) -> list[str]:
    import pyarrow.compute as pc

    used = taken(terms, np.flatnonzero(np.bincount(places)))
    unmarked = pc.ascii_ltrim(used.view(pa.large_string()), WORD_MARK + NAME_MARK)
    return list(unmarked.filter(pc.ascii_is_alpha(unmarked)).to_pylist())


def _values(batch: Batch, types: list[str], kinds: Integers) -> Iterator[_Section]:
    """The valid values, chosen or not, in each of their forms. `kinds` has each entity's place in `types`."""
    values = batch.values
    groups: dict[tuple[_Form, ...], int] = {}
    group_of = np.zeros((len(types), len(values.properties), 2), np.int8)
    for (kind, type_name), (place, name) in product(enumerate(types), enumerate(values.properties)):
        if declared := batch.properties.get(type_name, {}).get(name):
            by_choice = (_forms(name, declared, chosen) for chosen in (False, True))
            group_of[kind, place] = [groups.setdefault(forms, len(groups)) for forms in by_choice]

    group = group_of[kinds[values.owners], values.places, values.chosen.view(np.uint8)]
    group[values.invalid] = _LEFT_OUT
    # A repeat adds no terms, unless it takes other forms than the row before.
    group[1:][values.repeated[1:] & (group[1:] == group[:-1])] = _LEFT_OUT
    rows = group.argsort(kind="stable")[np.count_nonzero(group == _LEFT_OUT) :]
    cuts = starts(group[rows], len(groups))
    by_group = _lines(taken(values.texts, rows), cuts)
    for forms, lines, (start, end) in zip(groups, by_group, pairwise(cuts), strict=True):
        if start < end:
            distinct = {(form.mark, form.words(lines)): form for form in forms}
            for (_, words), form in distinct.items():
                yield _Section(form, words, values.owners[rows[start:end]])


def _lines(items: pa.Array, cuts: Integers) -> list[str]:
    """From each cut to the next, one folded text with a line for each item."""
    wholes = joined(items, cuts, _NOT_UTF8).to_pylist()
    return [folded(whole.replace(b"\n", b" ").replace(_NOT_UTF8, b"\n").decode()) for whole in wholes]


def _forms(name: str, declared: Property, chosen: bool) -> tuple[_Form, ...]:
    if name in NAME_PROPERTIES or declared.type in NAME_TYPES:
        # A rival name finds its entity, but behind one that is shown under that name.
        return (_NAME,) if chosen else (_PROSE,)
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


_NAME, _PROSE = _Form(NAME_MARK, _words, spellable=True), _Form(WORD_MARK, _words, spellable=True)
_PARTS, _WHOLE = _Form(WORD_MARK, _words), _Form(WORD_MARK, _joined)
_FORMS: dict[ValueType, tuple[_Form, ...]] = {
    ValueType.EMAIL: (_Form(EMAIL_MARK, _joined), _Form(WORD_MARK, _later_words)),
    ValueType.PHONE: (_Form(PHONE_MARK, _phone),),
    ValueType.CODE: (_PARTS, _WHOLE),
    ValueType.POSTCODE: (_PARTS, _WHOLE),
    ValueType.DATE: (_WHOLE,),
    ValueType.BIRTH_DATE: (_WHOLE,),
}
