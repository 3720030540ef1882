"""Cleaners for email and web addresses."""

import polars as pl

from clew.clean.kernels import TEXT, groups, only_if
from clew.clean.readings import Conventions, readings
from clew.clean.shapes import VALUE, Shape
from clew.clean.text import to_ascii

_PLAIN_EMAIL = r"^[a-z0-9_+-]+(?:\.[a-z0-9_+-]+)*@(?:[a-z0-9-]+\.)+[a-z]{2,}$"
_LETTER = r"[a-z[^\x00-\x7f]]"
_HOST = rf"(?:[0-9\-{_LETTER}]+\.)+(?:{_LETTER}{{2,}}|xn--[a-z0-9-]+)"
_ATOM = rf"[0-9!#$%&'*+/=?^_`{{|}}~\-{_LETTER}]+"
_EMAIL = rf"^{_ATOM}(?:\.{_ATOM})*@{_HOST}$"
_URL = (
    r"(?i)^(?<scheme>(?:https?|s?ftp)://)?"
    rf"(?<host>(?:{_HOST}|[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}})(?::[0-9]+)?)(?<path>[/?#].*)?$"
)


def usual_email(_: Conventions) -> Shape:
    return Shape(value=TEXT.str.to_lowercase(), key=VALUE, fits=VALUE.str.contains(_PLAIN_EMAIL))


def clean_email(text: pl.Series, _: Conventions) -> pl.DataFrame:
    address = (
        text.str.to_lowercase()
        .str.replace(r"^[^<>]*<([^<>]+)>$", "$1")
        .str.strip_prefix("mailto:")
        .str.strip_chars(" \"',;.")
        .str.replace(" ?@ ?", "@")
    )
    key = to_ascii(address).str.to_lowercase().str.replace_all(" ", "", literal=True)
    # A mistyped address keeps its key, since it is still near the right one.
    return readings(only_if(address, address.str.contains(_EMAIL)), only_if(key, key.str.contains(".[@.].")))


def clean_url(text: pl.Series, _: Conventions) -> pl.DataFrame:
    parts = groups(text.str.strip_chars("<>"), _URL)
    scheme, path = parts["scheme"].fill_null("").str.to_lowercase(), parts["path"].fill_null("")
    host = parts["host"].str.to_lowercase()
    key = (host.str.strip_prefix("www.") + path).str.strip_chars_end("/")
    return readings(scheme + host + path.replace("/", ""), to_ascii(key).str.to_lowercase())
