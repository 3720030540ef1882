"""The cleaner for phone numbers: common shapes by libphonenumber's tables, the rest by its parser."""

from functools import partial

import phonenumbers
import polars as pl
from phonenumbers import PhoneMetadata

from clew.clean.readings import Conventions, only_if, readings
from clew.clean.routing import amended, in_python, routed
from clew.clean.text import to_ascii
from clew.model.errors import InputError

_PUNCTUATION = [" ", "-", "(", ")", ".", "/"]
_EXTENSION = r"(?i)[ ,;]*(?:extension|extn?|x|#|poste|durchwahl)[.:= ]*([0-9]{1,6})$"
_KIND = r"\b(?:tel|telephone|telefon|telefono|phone|ph|mobile|mobil|mob|cell|fax|home|work|office|[tmhw])\b"
# The apostrophe is a spreadsheet's mark for text.
_LABEL = rf"(?i)^'|^(?:[a-z][a-z .]*:|{_KIND}\.?) *| *\([a-z ]+\)$|[ ,]+{_KIND}$"
_FEWEST_DIGITS, _MOST_DIGITS = 6, 15
# Where calls to another area start with a trunk prefix, a number this short without one lacks its area code.
_LONGEST_LOCAL = 7


def check_region(region: str | None) -> None:
    if region and region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise InputError(f"The region {region!r} is unknown. Give a country's two-letter code, such as GB.")


def clean_phone(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    region = conventions.region or None
    check_region(region)
    return routed(
        text,
        text.str.contains(r"^\+?[0-9 ()/-]+$"),
        partial(_number, region=region),
        partial(_annotated_number, region=region),
    )


def _annotated_number(text: pl.Series, region: str | None) -> pl.DataFrame:
    """Numbers with a label, an extension, another script's digits, or the `.0` of a spreadsheet."""
    text = to_ascii(text)
    extension = (" ext. " + text.str.extract(_EXTENSION)).fill_null("")
    number = text.str.replace(_EXTENSION, "").str.replace_all(_LABEL, "").str.replace(r"^([0-9]+)\.0$", "$1")
    return _number(number, region).with_columns(pl.col("value") + extension)


def _number(text: pl.Series, region: str | None) -> pl.DataFrame:
    dialled = text.str.replace_many(_PUNCTUATION, [""])
    if region is None:
        dialled = amended(dialled, dialled.str.starts_with("00"), lambda abroad: "+" + abroad.str.slice(2))
    national = partial(_national, region=region) if region else _without_country
    key = routed(dialled, dialled.str.starts_with("+"), _international, national)
    # The key is now E.164, or the digits of a number whose country or area is not known, or null.
    value = key.zip_with(key.str.starts_with("+"), only_if(text, key.is_not_null()))
    key = amended(key.fill_null(dialled), key.is_null(), _digits_of_mistyped)
    return readings(value, key.str.strip_chars_start("+0"))


def _digits_of_mistyped(dialled: pl.Series) -> pl.Series:
    return dialled.str.extract(rf"^\+?([0-9]{{{_FEWEST_DIGITS},{_MOST_DIGITS}}})$")


def _without_country(dialled: pl.Series) -> pl.Series:
    return only_if(dialled, dialled.str.contains(f"^[0-9]{{{_FEWEST_DIGITS},{_MOST_DIGITS}}}$"))


def _international(dialled: pl.Series) -> pl.Series:
    starts = dialled.str.slice(1, 3).unique()
    codes = {int(start[:size]) for start in starts if start.isdecimal() for size in (1, 2, 3)}
    return amended(dialled, ~_is_e164(dialled, codes), partial(_parsed, region=None))


def _national(dialled: pl.Series, region: str) -> pl.Series:
    plan = PhoneMetadata.metadata_for_region(region)
    assert plan is not None, "check_region has accepted it"
    trunk = plan.national_prefix or ""

    def completed(numbers: pl.Series) -> pl.Series:
        return f"+{plan.country_code}" + numbers.str.strip_prefix(trunk)

    def unusual(numbers: pl.Series) -> pl.Series:
        return routed(numbers, is_local(numbers), _without_country, partial(_parsed, region=region))

    def is_local(numbers: pl.Series) -> pl.Series:
        return (numbers.str.len_bytes() <= _LONGEST_LOCAL) & ~numbers.str.starts_with(trunk)

    # Where the trunk prefix is the country code, as in North America, taking it off is right either way.
    country = "" if trunk == str(plan.country_code) else f"|{plan.country_code}"
    may_hold_country = dialled.str.contains(f"^(?:{plan.international_prefix}{country})")
    plain = _is_e164(completed(dialled), {plan.country_code or 0}) & ~may_hold_country & ~is_local(dialled)
    return routed(dialled, plain, completed, unusual)


def _is_e164(numbers: pl.Series, country_codes: set[int]) -> pl.Series:
    """Whether each has a length that its country uses, and no prefix that the parser would take off."""
    regions = map(phonenumbers.region_code_for_country_code, sorted(country_codes))
    plans = [plan for region in regions if (plan := PhoneMetadata.metadata_for_region(region))]
    possible = [
        f"{plan.country_code}[0-9]{{{length}}}"
        for plan in plans
        if plan.general_desc
        for length in plan.general_desc.possible_length
    ]
    prefixed = [
        f"{plan.country_code}(?:{plan.national_prefix_for_parsing})"
        for plan in plans
        if plan.national_prefix_for_parsing
    ]
    return _matches(numbers, possible, "$") & ~_matches(numbers, prefixed, "")


def _matches(numbers: pl.Series, patterns: list[str], end: str) -> pl.Series:
    never = r"[^\s\S]"
    return numbers.str.contains(rf"^\+(?:{'|'.join(patterns) or never}){end}")


def _parsed(dialled: pl.Series, region: str | None) -> pl.Series:
    def standard(text: str) -> list[str | None]:
        try:
            number = phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            return [None]
        # Possible is enough: whether a number is assigned changes, and says nothing about whose it was.
        verdict = phonenumbers.is_possible_number_with_reason(number)
        if verdict == phonenumbers.ValidationResult.IS_POSSIBLE:
            return [phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)]
        local = verdict == phonenumbers.ValidationResult.IS_POSSIBLE_LOCAL_ONLY
        return [text if local and text.isdecimal() and len(text) >= _FEWEST_DIGITS else None]

    # Letters are allowed only as in 1-800-FLOWERS, or the parser would spell any words into a number.
    readable = only_if(dialled, dialled.str.contains(r"^\+?[0-9]{3,}[0-9A-Z]{0,9}$"))
    return in_python(readable, ["number"], standard).to_series()
