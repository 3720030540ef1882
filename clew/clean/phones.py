"""The cleaner for phone numbers: common shapes by libphonenumber's tables, the rest by its parser."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from clew.clean.kernels import TEXT, evaluate, first_of, length, matches, only_if, present, starts_with
from clew.clean.readings import Conventions, readings
from clew.clean.routing import amended, in_python, routed
from clew.clean.shapes import VALUE, Shape
from clew.clean.text import to_ascii
from clew.model.errors import InputError

if TYPE_CHECKING:
    from phonenumbers import PhoneMetadata

_UNPUNCTUATED = TEXT.str.replace_many([" ", "-", "(", ")", ".", "/"], [""])
_EXTENSION = r"(?i)[ ,;]*(?:extension|extn?|x|#|poste|durchwahl)[.:= ]*([0-9]{1,6})$"
_KIND = r"\b(?:tel|telephone|telefon|telefono|phone|ph|mobile|mobil|mob|cell|fax|home|work|office|[tmhw])\b"
# The apostrophe is a spreadsheet's mark for text.
_LABEL = rf"(?i)^'|^(?:[a-z][a-z .]*:|{_KIND}\.?) *| *\([a-z ]+\)$|[ ,]+{_KIND}$"
_FEWEST_DIGITS, _MOST_DIGITS = 6, 15
# Where calls to another area start with a trunk prefix, a number this short without one lacks its area code.
_LONGEST_LOCAL = 7
_WITHOUT_COUNTRY = f"^[0-9]{{{_FEWEST_DIGITS},{_MOST_DIGITS}}}$"


def check_region(region: str | None) -> None:
    if not region:
        return
    from phonenumbers import SUPPORTED_REGIONS

    if region.upper() not in SUPPORTED_REGIONS:
        raise InputError(f"The region {region!r} is unknown. Give a country's two-letter code, such as GB.")


def other_regions(region: str | None) -> list[str]:
    from phonenumbers import SUPPORTED_REGIONS

    return sorted(SUPPORTED_REGIONS - {region})


def usual_phone(conventions: Conventions) -> Shape:
    """A whole number of the region's own country, or without a region, any in national form."""
    dialled = pl.col("dialled")
    if not conventions.region:
        fits = TEXT.str.contains(r"^\(?[0-9]+(?:(?:[-./ ]| \(|\) ?)[0-9]{2,})*$")
        fits &= dialled.str.contains(_WITHOUT_COUNTRY) & ~dialled.str.starts_with("00")
        return Shape(dialled=_UNPUNCTUATED, fits=fits, value=TEXT, key=dialled.str.strip_chars_start("0"))
    plan = _plan(conventions.region)
    country = f"+{plan.country_code}"
    return Shape(
        dialled=_UNPUNCTUATED,
        value=country + dialled.str.strip_prefix(plan.national_prefix or "").str.strip_prefix(country),
        key=VALUE.str.slice(1),
        fits=TEXT.str.contains(r"^\+?[0-9 ()./-]+[0-9]{2}$")
        & (VALUE.str.len_bytes() > len(country) + _LONGEST_LOCAL)
        & _is_e164(VALUE, {plan.country_code or 0})
        & ~dialled.str.contains(_may_hold_country(plan)),
    )


def clean_phone(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    region = conventions.region or None
    return routed(
        text,
        matches(text, r"^\+?[0-9 ()/-]+$"),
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
    dialled = evaluate(text, _UNPUNCTUATED)
    if region is None:
        dialled = amended(dialled, starts_with(dialled, "00"), lambda abroad: "+" + abroad.str.slice(2))
    national = partial(_national, region=region) if region else _without_country
    key = routed(dialled, starts_with(dialled, "+"), _international, national)
    # The key is now E.164, or the digits of a number whose country or area is not known, or null.
    value = key.zip_with(starts_with(key, "+"), only_if(text, present(key)))
    key = amended(first_of(key, dialled), ~present(key), _digits_of_mistyped)
    return readings(value, key.str.strip_chars_start("+0"))


def _digits_of_mistyped(dialled: pl.Series) -> pl.Series:
    return dialled.str.extract(rf"^\+?([0-9]{{{_FEWEST_DIGITS},{_MOST_DIGITS}}})$")


def _without_country(dialled: pl.Series) -> pl.Series:
    return only_if(dialled, matches(dialled, _WITHOUT_COUNTRY))


def _international(dialled: pl.Series) -> pl.Series:
    starts = dialled.str.slice(1, 3).unique()
    codes = {int(start[:size]) for start in starts if start.isdecimal() for size in (1, 2, 3)}
    return amended(dialled, ~evaluate(dialled, _is_e164(TEXT, codes)), partial(_parsed, region=None))


def _national(dialled: pl.Series, region: str) -> pl.Series:
    plan = _plan(region)
    trunk = plan.national_prefix or ""

    def unusual(numbers: pl.Series) -> pl.Series:
        return routed(numbers, is_local(numbers), _without_country, partial(_parsed, region=region))

    def is_local(numbers: pl.Series) -> pl.Series:
        return (length(numbers) <= _LONGEST_LOCAL) & ~starts_with(numbers, trunk)

    completed = evaluate(dialled, f"+{plan.country_code}" + TEXT.str.strip_prefix(trunk))
    possible = evaluate(completed, _is_e164(TEXT, {plan.country_code or 0}))
    plain = possible & ~matches(dialled, _may_hold_country(plan)) & ~is_local(dialled)
    return routed(dialled, plain, lambda _: completed.filter(plain), unusual)


def _plan(region: str) -> "PhoneMetadata":
    from phonenumbers import PhoneMetadata

    check_region(region)
    plan = PhoneMetadata.metadata_for_region(region)
    assert plan is not None, "check_region has accepted it"
    return plan


def _may_hold_country(plan: "PhoneMetadata") -> str:
    # Where the trunk prefix is the country code, as in North America, taking it off is right either way.
    country = "" if plan.national_prefix == str(plan.country_code) else f"|{plan.country_code}"
    return f"^(?:{plan.international_prefix}{country})"


def _is_e164(number: pl.Expr, country_codes: set[int]) -> pl.Expr:
    """Whether a number has a length that its country uses, and no prefix that the parser would take off."""
    from phonenumbers import PhoneMetadata, region_code_for_country_code

    regions = map(region_code_for_country_code, sorted(country_codes))
    plans = [plan for region in regions if (plan := PhoneMetadata.metadata_for_region(region))]
    possible = [
        f"{plan.country_code}[0-9]{{{size}}}"
        for plan in plans
        if plan.general_desc
        for size in plan.general_desc.possible_length
    ]
    prefixed = [
        f"{plan.country_code}(?:{plan.national_prefix_for_parsing})"
        for plan in plans
        if plan.national_prefix_for_parsing
    ]
    return _matches(number, possible, "$") & ~_matches(number, prefixed, "")


def _matches(number: pl.Expr, patterns: list[str], end: str) -> pl.Expr:
    never = r"[^\s\S]"
    return number.str.contains(rf"^\+(?:{'|'.join(patterns) or never}){end}")


def _parsed(dialled: pl.Series, region: str | None) -> pl.Series:
    import phonenumbers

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
    readable = only_if(dialled, matches(dialled, r"^\+?[0-9]{3,}[0-9A-Z]{0,9}$"))
    return in_python(readable, ["number"], standard).to_series()
