"""Works out how a source writes its dates, numbers, lists and phone numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl

from clew.clean import date_order
from clew.ingest.inference.profiles import Column
from clew.ingest.inference.shapes import POSTCODES, whole
from clew.model.mapping import DateOrder, Target
from clew.model.vocabulary import ValueType

DATES = frozenset({ValueType.DATE, ValueType.BIRTH_DATE, ValueType.TIMESTAMP})

_VALUE = pl.col("value")
_SEPARATED = {
    ValueType.EMAIL: r"@[^ ]+ *{0} *[^ ]+@",
    ValueType.PHONE: r"(?:[0-9][ ().-]*){{7}}{0} *\+?(?:[ ().-]*[0-9]){{7}}",
    ValueType.URL: r"{0} *(?:https?://|www\.)",
}
# National forms that only one numbering plan has.
_NATIONAL_FORMS = {
    "US": r"(?:1[-. ]?)?(?:\([2-9][0-9]{2}\)\s?|[2-9][0-9]{2}[-.])[0-9]{3}[-.][0-9]{4}(?: ?(?:x|ext).*)?",
    "GB": r"07[0-9]{3} [0-9]{3} ?[0-9]{3}|02[0-9] [0-9]{4} [0-9]{4}|01[0-9]{2} [0-9]{3} [0-9]{4}"
    r"|01[0-9]{3} [0-9]{6}",
    "FR": r"0[1-9](?:[ .][0-9]{2}){4}",
}
_DOMAINS_SOLD_WORLDWIDE = frozenset({"AI", "CC", "CO", "FM", "IO", "LY", "ME", "TO", "TV", "WS"})
_CLEAR_MAJORITY = 0.7
_NUMBERS_TRIED = 40


def with_format(target: Target, value_type: ValueType, column: Column) -> Target:
    """The target, with what is needed to read the column's values as the type."""
    if value_type in DATES:
        return target.model_copy(update={"order": order_of(column)})
    if value_type is ValueType.NUMBER:
        return target.model_copy(update={"decimal": decimal_mark(column)})
    if not column.listed:
        return target.model_copy(update={"separator": _separator(column, value_type, target.property)})
    return target


def order_of(column: Column) -> DateOrder | None:
    return date_order(column.all_values)


def decimal_mark(column: Column) -> Literal[".", ","] | None:
    """The mark that some value shows to be decimal, as 1,5 and 1.234,00 do and 1,234 does not."""

    def shown(mark: str, other: str) -> float:
        forms = rf"[0-9]{mark}(?:[0-9]{{1,2}}|[0-9]{{4,}})[^0-9.,]*$|{other}[0-9]{{3}}(?:{mark}|{other})[0-9]"
        return column.share_of(_VALUE.str.contains(rf"{forms}|{mark}[0-9]+[eE][-+][0-9]"))

    point, comma = shown(r"\.", ","), shown(",", r"\.")
    return "." if point > 4 * comma else "," if comma > 4 * point else None


def _separator(column: Column, value_type: ValueType, property_name: str) -> str | None:
    marks = [";", "|", ":::"]
    if property_name == "alias":
        pattern = "{0}"
    elif value_type in _SEPARATED:
        marks += [","] if value_type is ValueType.URL else [",", "/"]
        pattern = _SEPARATED[value_type]
    else:
        return None
    shares = {mark: column.share_of(_VALUE.str.contains(pattern.format(re.escape(mark)))) for mark in marks}
    commonest = max(shares, key=lambda mark: shares[mark])
    return commonest if shares[commonest] else None


def phone_region(columns: Iterable[tuple[Column, ValueType]], others: Iterable[str | None]) -> str | None:
    """The first country that the evidence suggests and in which the national numbers could be dialled."""
    by_type: dict[ValueType, list[Column]] = {}
    for column, value_type in columns:
        by_type.setdefault(value_type, []).append(column)
    phones = [column.values for column in by_type.get(ValueType.PHONE, []) if column.distinct]
    if not phones:
        return None
    numbers = pl.concat(phones)
    international = numbers.str.contains(r"^\(?(?:\+|00)")
    national = numbers.filter(~international)
    for region in _suggested(by_type, numbers.filter(international), national, others):
        if region and _can_dial(national.head(_NUMBERS_TRIED), region):
            return region
    return None


def _suggested(
    by_type: dict[ValueType, list[Column]],
    international: pl.Series,
    national: pl.Series,
    others: Iterable[str | None],
) -> Iterator[str | None]:
    """Countries from the best evidence to the weakest."""
    for column in by_type.get(ValueType.COUNTRY, []):
        if 2 * len(column.values) >= len(column.profile.sample) and column.header.concept != "nationality":
            yield _majority(column.cleaned(ValueType.COUNTRY))
    for column in by_type.get(ValueType.POSTCODE, []):
        yield from (country for country, form in POSTCODES.items() if column.share_of(whole(form)) > 0.5)
    if any(
        column.share("state") >= 0.9 and column.distinct >= 3 for column in by_type.get(ValueType.REGION, [])
    ):
        yield "US"
    for country, form in _NATIONAL_FORMS.items():
        if 2 * national.to_frame().select(whole(form).sum()).item() > len(national):
            yield country
    # Beside national numbers, a few with a country code are more likely to be the foreign ones.
    if 10 * len(international) >= len(national) and (len(international) > 1 or len(national) < 2):
        yield _majority(_country_of(number) for number in international.head(_NUMBERS_TRIED))
    yield _majority(others)
    for column in by_type.get(ValueType.EMAIL, []):
        endings = column.values.str.to_uppercase().str.extract(r"\.([A-Z]+)$").replace("UK", "GB")
        yield _majority(ending for ending in endings if ending not in _DOMAINS_SOLD_WORLDWIDE)


def _majority(countries: Iterable[str | None]) -> str | None:
    counts = Counter(filter(None, countries))
    return next((name for name, count in counts.items() if count >= _CLEAR_MAJORITY * counts.total()), None)


def _country_of(number: str) -> str | None:
    import phonenumbers

    digits = "".join(filter(str.isdecimal, number)).lstrip("0")
    codes = (int(digits[:length] or 0) for length in (1, 2, 3))
    regions = (phonenumbers.region_code_for_country_code(code) for code in codes)
    return next((region for region in regions if region in phonenumbers.SUPPORTED_REGIONS), None)


def _can_dial(numbers: pl.Series, region: str) -> bool:
    import phonenumbers

    possible = sum(phonenumbers.is_possible_number_string(number, region) for number in numbers)
    return region in phonenumbers.SUPPORTED_REGIONS and 2 * possible >= len(numbers)
