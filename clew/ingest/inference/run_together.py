"""Finds a column whose cells hold several fields, such as a name, an address and a phone, and cuts it up.

The patterns are run by both Polars and DuckDB, so they keep to what the two have in common.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from clew.ingest.inference.derived import Derived, cell
from clew.ingest.inference.likeness import MOST, NAMES, SOME, reaches_back
from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.roles import Role
from clew.ingest.inference.shapes import SHAPES, STREET_ENDINGS, STREET_WORDS
from clew.model.vocabulary import ValueType

_VALUE = pl.col("value")
_SHORTEST = 24  # Bytes in the average cell. Two fields seldom fit in fewer.

_EMAIL = r"[^\s,;:|<>()]+@[^\s,;|<>()]+"
_URL = r"(?:https?://|www\.)[^\s,;|<>()]+"
_YEAR, _SMALL = "(?:19|20)[0-9]{2}", "[0-9]{1,2}"
_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|oct|nov|dec"
    "|(?:septem|octo|novem|decem)ber)"
)
_DATE = (
    rf"\b(?:{_YEAR}[-/.]{_SMALL}[-/.]{_SMALL}|{_SMALL}[-/.]{_SMALL}[-/.]{_YEAR}|{_SMALL}/{_SMALL}/[0-9]{{2}}"
    rf"|{_SMALL}[ -]{_MONTH}[ -]{_YEAR}|{_MONTH} {_SMALL},? {_YEAR})\b|{_YEAR}年{_SMALL}月{_SMALL}日"
)
_DIGIT = r"(?:(?:[ ./-]| ?\(|\)[ -]?)?[0-9])"
_EXTENSION = r"(?: ?(?:x|ext\.?) ?[0-9]+|\b)"
# Between marks, any long number will do but a ZIP+4. Among words it needs a telling start or grouping, and
# ends as soon as it can, since a house number may follow.
_PHONE = (
    rf"(?:^|[,;|\n]) *(?:\+{_DIGIT}{{8,}}|{_DIGIT}{{10,}}|(?: ?[0-9]){{9}}){_EXTENSION} *(?:$|[,;|\n])"
    rf"|(?:(?:(?:\+|\b00|\b)1[-. ]?)?(?:\([0-9]{{3}}\) ?|\b[0-9]{{3}}[-.])[0-9]{{3}}[-. ][0-9]{{4}}"
    rf"|\+{_DIGIT}{{10,}}?|\(?\b0{_DIGIT}{{9,}}?|\b[0-9]{{9,15}}){_EXTENSION}"
)
_LABEL = r"(?i)(?:date of birth|[\pL-]+\.?): |\b(?:tel|phone|dob|e-?mail)\b\.? "
_GAP = r"[\s<(]*(?:[,;|\n\t，；]|  | [-/] )(?:[\s,;|<>)]|[-/] )*"
_BEFORE_STREET_NAME = r"rue|avenue|calle|avenida|rua|via|viale|piazza|ul\.|ulica|ул\."
_UNIT = "flat|apartment|studio|unit|suite|po box"
_STREET_START = (
    rf" (?:[0-9]|(?i:(?:{_BEFORE_STREET_NAME}) |(?:{_UNIT}) [0-9]|\S*(?:{STREET_ENDINGS}|straße)\.? [0-9]))"
)
_MORE_OF_A_NAME = r"(?i:, (?:(?:inc|llc|ltd|llp|plc|jr|sr)\b\.?|[^\s,0-9]+ (?:and|&) [^\s,0-9]+))*"

_CONTACT = r"[^ ]@[^ ]+\.|[0-9](?:[ ()./-]{0,2}[0-9]){8}"
_PLACE = (
    rf"[0-9].* (?:{STREET_WORDS})(?:$|[ .,;|])| (?:{STREET_WORDS})[ .].* [0-9]"
    rf"|(?:{STREET_ENDINGS}|straße)\.? [0-9]"
    r"|[0-9].*[ ,](?:[0-9]{5}|[a-z0-9]{2,4} [0-9][a-z]{2})(?:$|[ ,;|])"
)
_THREE_WORDS = r"[^ ,;|][ ,;|\n]+[^ ,;|]+[ ,;|\n]+[^ ,;|]"
_SENTENCE = r"^\p{Lu}.*(?: \p{Ll}+){3} "


def run_together(columns: Sequence[Column], roles: list[Role]) -> Iterator[Derived]:
    """The fields of the first of the columns that holds several, if there is one."""
    for column in filter(_could_be_crowded, columns):
        named = any(role.concept in NAMES and role.column is not column for role in roles)
        if named and column.header.concept:
            continue
        telling = _VALUE.str.to_lowercase().str.contains(_CONTACT if named else f"{_CONTACT}|{_PLACE}")
        if column.share_of(telling & _VALUE.str.contains(_THREE_WORDS)) < 0.5:
            continue
        if column.share_of(_VALUE.str.contains(_SENTENCE)) < SOME and (cut := _cut(column, named=named)):
            yield cut
            return


def _could_be_crowded(column: Column) -> bool:
    header = column.header
    if header.concept not in (None, "name", "fullName", "address", "street") or column.listed:
        return False
    if header.key or header.foreign or "about" in header.qualifiers or not column.distinct:
        return False
    return column.values.str.len_bytes().sum() >= _SHORTEST * len(column.values)


def _cut(column: Column, *, named: bool) -> Derived | None:
    """Cuts the sample up, and keeps the fields that it has if they look as they should."""
    text = cell(column.name)
    undated = _replaced(_replaced(text, f"{_URL}|{_EMAIL}|{_DATE}", "|"), _LABEL, "|")
    words = f"trim({_replaced(_replaced(undated, _PHONE, '|'), _GAP, ', ')}, ', ')"
    fields = {
        **({"address": words} if named else _name_and_address(column, words)),
        "email": f"regexp_extract({text}, '{_EMAIL}')",
        "phone": rf"trim(regexp_extract({undated}, '{_PHONE}'), ' ,;|' || chr(10))",
        "url": f"regexp_extract({text}, '{_URL}')",
        "date": f"regexp_extract({text}, '{_DATE}')",
    }
    rows = Derived((column.name,), fields).sampled(column.profile).fill_null("")
    found = Profile(replace(column.profile.source, rows=rows), column.profile.today)
    filled = {name: field for name, field in found.columns.items() if field.distinct}
    contact = sum(len(filled[name].values) for name in ("email", "phone") if name in filled)
    reachable = contact >= SOME * min(len(column.values), rows.height)
    name = filled.get("name")
    if named:
        sound = reachable and ("address" not in filled or filled["address"].share("hasDigit") >= MOST)
    else:
        sound = name is not None and _is_name(name, column, reachable=reachable)
    if not sound or len(filled) < 2:
        return None

    headers = {}
    if column.header.subject == "Organization" or (name and _of_companies(name)):
        headers["name"] = "companyName"
    elif (day := filled.get("date")) and reaches_back(day, day.cleaned(ValueType.BIRTH_DATE)) >= 1:
        people = name is None or name.share("organization") < 0.1
        headers["date"] = "birthDate" if people else "date"
    return Derived((column.name,), {headers.get(field, field): fields[field] for field in filled})


def _is_name(name: Column, whole: Column, *, reachable: bool) -> bool:
    """An address alone also opens with words, which may be the name of a house or of a street."""
    if name.share("words") < MOST or name.share("streetName") >= 0.5 or name.variety < SOME:
        return False
    headed = whole.header.concept in NAMES or whole.header.subject is not None
    return reachable or headed or name.share("people") >= 0.4 or name.share("organization") >= 0.15


def _name_and_address(column: Column, words: str) -> dict[str, str]:
    """SQL for the name that opens `words`, in which only commas part the fields, and for what follows it."""
    marked = column.share_of(_VALUE.str.contains(r"[,;|\n，；]")) >= MOST
    sample = Derived((column.name,), {"words": words}).sampled(column.profile)["words"].drop_nulls()
    halves = sample.str.extract(r"^(\p{Cased}[^ ,0-9]*), [^,0-9]+(?:,|$)")
    in_two = halves.count() >= MOST * len(halves)
    opening = "[^,]*, [^,]*" if in_two else f"[^,]*?{_MORE_OF_A_NAME}"
    pattern = f"^({opening})(,.*|$)" if marked else f"^({opening})(,.*|{_STREET_START}.*|$)"
    name, rest = (f"regexp_extract({words}, '{pattern}', {group})" for group in (1, 2))
    # A comma would make "Ann, Lee" read as surname first.
    if in_two and _share(halves, "givenName") >= _share(halves, "familyName"):
        name = f"replace({name}, ',', '')"
    return {"name": name, "address": f"trim({rest}, ', ')"}


def _of_companies(name: Column) -> bool:
    """Many companies bear a surname, but few a given name."""
    first_words = name.values.str.extract("^[^ ]+", 0)
    return name.share("organization") >= 0.3 and _share(first_words, "givenName") < 0.15


def _share(words: pl.Series, shape: str) -> float:
    return float(words.to_frame("value").select(SHAPES[shape]().mean()).item() or 0)


def _replaced(sql: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({sql}, '{pattern}', '{replacement}', 'g')"
