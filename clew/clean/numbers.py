"""Cleaners for numbers and coordinates. Numbers stay text throughout, so no digit is lost to rounding."""

from decimal import Decimal

import polars as pl

from clew.clean.kernels import TEXT, matches, only_if
from clew.clean.readings import Conventions, readings
from clew.clean.routing import amended, in_python, routed
from clew.clean.shapes import Shape
from clew.clean.text import to_ascii

_STANDARD = r"^(?:0|-?[1-9][0-9]*)$|^-?(?:0|[1-9][0-9]*)\.(?:[0-9]?|[0-9]{3,})[1-9]$"
_CURRENCY = (
    r"(?i)[a-z]{0,2}\$|\p{Sc}|%$|zł|kč|円|元|kr\.?|rs\.?|euros?"
    r"|usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|sgd|hkd|krw|rub|aed"
)
_EXPONENT = r"(?i)^(?:[0-9]+\.?[0-9]*|\.[0-9]+)e[-+]?[0-9]{1,2}$"

_DEGREE_DECIMALS = 6  # about 10 cm
_DECIMAL = r"[0-9]+(?:\.[0-9]+)?"
_ANGLE = rf"([-+]?)({_DECIMAL})(?: ?deg(?: ?({_DECIMAL}) ?'(?: ?({_DECIMAL}) ?(?:\x22|''))?)?)? ?([nsew])?"
_ANGLE_PARTS = ("sign", "degrees", "minutes", "seconds", "side")


def usual_number(_: Conventions) -> Shape:
    return Shape(fits=TEXT.str.contains(_STANDARD), value=TEXT, key=TEXT)


def clean_number(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    return routed(
        text,
        matches(text, _STANDARD),
        lambda standard: readings(standard, standard),
        lambda written: _written_number(written, conventions.decimal),
    )


def _written_number(text: pl.Series, decimal: str | None) -> pl.DataFrame:
    bare = to_ascii(text.str.replace_all(_CURRENCY, "")).str.strip_chars().str.replace("[.,]--?$", "")
    signed = bare.str.replace(r"^\((.*)\)$", "-$1").str.replace("^([^-]+)-$", "-$1")
    digits = signed.str.replace("^[-+] *", "").str.strip_chars()
    digits = amended(digits, digits.str.contains(_EXPONENT), _without_exponent)
    sign = signed.str.extract("^(-?)")
    by_point, by_comma = (_shortest(sign + _read(digits, *marks)) for marks in (".,", ",."))
    first, second = (by_comma, by_point) if decimal == "," else (by_point, by_comma)
    value = first.fill_null(second)
    return readings(value, value, None if decimal else only_if(second, first != second))


def _without_exponent(text: pl.Series) -> pl.Series:
    # The fourth decimal place keeps a result such as 1.234 from looking like thousands.
    def plain(value: str) -> list[str]:
        number = format(Decimal(value), "f")
        return [number + "000" if "." in number else number]

    return in_python(text, ["number"], plain).to_series()


def _read(digits: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """The number that the digits spell with these two marks, if any."""
    mark = f"[{thousands} ']"
    grouped = f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
    fits = digits.str.contains(f"^(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)$")
    return only_if(digits, fits).str.replace_all(mark, "").str.replace(decimal, ".", literal=True)


def _shortest(number: pl.Series) -> pl.Series:
    return (
        number.str.replace(r"^(-?)\.", "${1}0.")
        .str.replace(r"^(-?)0+([0-9])", "$1$2")
        .str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "$1")
        .replace("-0", "0")
    )


def clean_coordinates(text: pl.Series, _: Conventions) -> pl.DataFrame:
    pair = (
        to_ascii(text.str.replace_all("[°º]", "deg"))
        .str.to_lowercase()
        .str.replace(r"^point ?\( ?(\S+) (\S+?) ?\)$", "$2,$1")  # well-known text puts longitude first
        .str.strip_prefix("geo:")
        .str.strip_chars("()[] ")
        .str.replace(r"^(-?[0-9]+),([0-9]+)(?:[;,] ?| )(-?[0-9]+),([0-9]+)$", "$1.$2,$3.$4")
    )
    names = [f"{angle} {part}" for angle in ("lat", "lon") for part in _ANGLE_PARTS]
    parts = pair.str.extract_groups(f"^{_ANGLE}(?: ?[,;/] ?| ){_ANGLE}$").struct.rename_fields(names)
    swapped = pl.col("lat side").is_in(["e", "w"])
    first, second = _degrees("lat"), _degrees("lon")
    point = parts.struct.unnest().select(
        lat=pl.when(swapped).then(second).otherwise(first), lon=pl.when(swapped).then(first).otherwise(second)
    )
    lat, lon = point["lat"], point["lon"]
    # 0,0 is where geocoders put what they could not find.
    on_earth = (lat.abs() <= 90) & (lon.abs() <= 180) & ((lat != 0) | (lon != 0))
    lat, lon = (
        _shortest(only_if(angle, on_earth).cast(pl.Decimal(scale=_DEGREE_DECIMALS)).cast(pl.String))
        for angle in (lat, lon)
    )
    value = lat + "," + lon
    return readings(value, value)


def _degrees(angle: str) -> pl.Expr:
    sign, degrees, minutes, seconds, side = (pl.col(f"{angle} {part}") for part in _ANGLE_PARTS)
    size = (
        degrees.cast(pl.Float64)
        + minutes.cast(pl.Float64).fill_null(0) / 60
        + seconds.cast(pl.Float64).fill_null(0) / 3600
    ).round(_DEGREE_DECIMALS)
    return pl.when((sign == "-") | side.is_in(["s", "w"])).then(-size).otherwise(size)
