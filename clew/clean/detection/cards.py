"""Payment card numbers. One long number in ten passes Luhn's check, so that is never enough alone."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from clew.clean.detection.finders import SPACES, Finder, Hint, Span, any_word, last_before
from clew.clean.kernels import matches
from clew.model.vocabulary import ValueType

# Visa, Mastercard, American Express and Discover, at their usual lengths.
_COMMON = r"4[0-9]{15}|5[1-5][0-9]{14}|3[47][0-9]{13}|(?:6011|65[0-9]{2})[0-9]{12}"
# These share their first digits and their lengths with barcodes, IMEIs or timestamps.
_RARER = (
    r"4[0-9]{12}(?:[0-9]{6})?",  # Visa
    r"(?:222[1-9]|22[3-9][0-9]|2[3-6][0-9]{2}|27[01][0-9]|2720)[0-9]{12}",  # Mastercard
    r"220[0-4][0-9]{12,15}",  # Mir
    r"3(?:0[0-59]|[689][0-9])[0-9]{11}(?:[0-9]{2})?",  # Diners Club
    r"35(?:2[89]|[3-8][0-9])[0-9]{12,15}",  # JCB
    r"(?:6[02-5]|81)[0-9]{14,17}",  # Discover, UnionPay, RuPay, Elo
    r"(?:50|5[6-8]|67)[0-9]{11,17}",  # Maestro
)
_ISSUED = "|".join((_COMMON, *_RARER))
_GAP = f"[{SPACES}.\u2010-\u2013-]"
_GROUPED = f"[0-9]{{4}}{_GAP}{{1,3}}[0-9]{{4}}(?:[0-9]{{2}})?{_GAP}{{1,3}}[0-9]{{4}}"
_BARE = "[0-9]{13,}"
_ALONE = r"^\s*[0-9]{13,19}\s*$"
_START = re.compile(r"(?<![0-9])[2-68][0-9]{3}")
_SHAPES = [
    re.compile(rf"{shape}(?![0-9])".replace("~", rf"({_GAP}{{1,3}})"))
    for shape in (
        r"[0-9]{13,19}",
        r"[0-9]{4}~[0-9]{4}\1[0-9]{4}\1[0-9]{4}",
        r"[0-9]{4}~[0-9]{4}\1[0-9]{4}\1[0-9]{4}\1[0-9]{1,3}",
        r"[0-9]{4}~[0-9]{6}\1[0-9]{4,5}",
        r"[0-9]{4}~[0-9]{4}\1[0-9]{4}\1[0-9]{1,3}",
    )
]
_CARD_WORDS = (
    r"(?:credit|debit|bank|payment)?cards?(?:no|nr|num|number)?|cc(?:n|no|num|number)?|pan|visa|master ?card"
    r"|amex|american express|maestro|diners|jcb|union ?pay|(?:kredit)?karten?(?:nummer|nr)?|carte|cb|tarjeta"
    r"|carta|cart[aã]o|kaart(?:nummer)?|kort(?:nummer)?|карт[аы]"
)
_CUE = any_word(rf"{_CARD_WORDS}|(?:pay|paid|pays|charged?) (?:with|by|to|using)")
_NAME = any_word(_CARD_WORDS)
_OTHER_CARD = any_word(
    r"(?:loyalty|gift|sim|id|identity|library|member|membership|club|rewards?|bonus|access|health|insurance"
    r"|travel|transit|student|key)[ _-]?cards?|card (?:token|transaction|txn|order|ref|reference|id)"
)
_OTHER = any_word(
    r"orders?|invoices?|tracking|parcel|shipment|consignment|awb|barcode|ean|upc|gtin|sscc|isbn|sku|imei"
    r"|imeisv|imsi|iccid|serial|sn|tickets?|ref|reference|transaction|txn|booking|confirmation|receipt|voucher"
    r"|coupon|licen[cs]e|policy|case|id|uuid|key|timestamp|ts|time|epoch|phone|tel|mobile|fax|iban|loyalty"
    r"|member|membership|device|meter|bestellung|bestellnummer|rechnung|commande|facture|pedido|factura"
)
# What can stand between such a word and the number that it names. In "order 17: 4111..." it names another.
_LABELS = re.compile(r"(?:[\W_]|n[or]|num(?:ber|mer)?|id|code|ref|is|was|ist|est|es){0,12}", re.IGNORECASE)
# In "the card for this order is", it is still the card that is meant.
_ASIDE = re.compile(r"\b(?:for|over|on|in|of|by) (?:\w+ ){0,2}\w+\Z", re.IGNORECASE)
_PROSE = any_word(
    r"notes?|comments?|remarks?|memo|description|message|body|text|details?|subject|summary|feedback"
    r"|instructions?|transcript|payment|notiz(?:en)?|bemerkung(?:en)?|kommentar|commentaires?|notas?"
)
_OTHER_TYPES = {ValueType.PHONE, ValueType.TIMESTAMP, ValueType.DATE, ValueType.COORDINATES}
_EXPIRY = re.compile(
    r"\W{1,3}(?:(?:0[1-9]|1[0-2]) ?/ ?(?:20)?[0-9]{2}(?![0-9/])|exp(?:\b|ir)|cv[vc])", re.IGNORECASE
)
# The number is only a part: of a word, a path, a fraction, a phone number, or a longer run of groups.
_JOINED_BEFORE = re.compile(r"(?:[\w+/]|\w[-.]|[0-9],)\Z")
_JOINED_AFTER = re.compile(r"[\w@]|[-./]\w|,[0-9]{1,2}\b")
_GROUP_BEFORE = re.compile(rf"(?:\b[0-9]{{4}}|\+[0-9]{{1,3}}){_GAP}\Z")
_GROUP_AFTER = re.compile(rf"{_GAP}[0-9]{{4}}\b")
_IN_IBAN = re.compile(r"\b[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4}){0,3} ?\Z")
_DOUBLED = np.array([0, 2, 4, 6, 8, 1, 3, 5, 7, 9], np.uint64)
_LEAST_SUSPECTS, _SUSPECT_SHARE = 3, 0.9


def _hint(names: Sequence[str], types: Collection[ValueType]) -> Hint:
    if any(_NAME.search(name) and not _OTHER_CARD.search(name) for name in names):
        return Hint.NAMED
    if _PROSE.search(names[0]) and not _OTHER.fullmatch(names[0].rpartition(" ")[2]):
        return Hint.PROSE
    if _OTHER_TYPES.intersection(types) or any(_OTHER.search(n) or _OTHER_CARD.search(n) for n in names):
        return Hint.OTHER
    return Hint.NONE


def _spans(text: str, hint: Hint, _: str | None) -> Iterator[Span]:
    from stdnum import luhn

    done = 0
    for start in (found.start() for found in _START.finditer(text)):
        for found in filter(None, (shape.match(text, start) for shape in _SHAPES if start >= done)):
            digits = re.sub("[^0-9]", "", found[0])
            if re.fullmatch(_ISSUED, digits) and luhn.is_valid(digits) and _is_meant(found, digits, hint):
                done = found.end()
                yield found.span()


def _is_meant(found: re.Match[str], digits: str, hint: Hint) -> bool:
    """Whether a number that could be a card's is one, by the words around it and by how it is written."""
    text, (start, end) = found.string, found.span()
    near = max(start - 24, 0), start
    if _IN_IBAN.search(text, *near):
        return False
    if hint is Hint.NAMED:
        return True
    cue, other = (
        last_before(_CUE, text, start),
        max(last_before(w, text, start) for w in (_OTHER, _OTHER_CARD)),
    )
    labelled = other >= max(cue, 0) and bool(_LABELS.fullmatch(text, other, start))
    if labelled and cue >= 0 and _ASIDE.search(text, cue, other):
        labelled, other = False, -1
    if _EXPIRY.match(text, end) or (not labelled and cue > other):
        return True
    if labelled or _JOINED_BEFORE.search(text, *near) or _JOINED_AFTER.match(text, end):
        return False
    worded, common = any(map(str.isalpha, text[near[0] : end + 24])), bool(re.fullmatch(_COMMON, digits))
    if hint is Hint.OTHER and not (worded and common and found[0] != digits):
        return False
    if found[0] != digits:
        return not _GROUP_BEFORE.search(text, *near) and not _GROUP_AFTER.match(text, end)
    return common and (worded or hint is Hint.PROSE)


def _narrow(texts: pl.Series, hint: Hint) -> pl.Series:
    """So that a column of a million long numbers sends few of them to Python."""
    wanted = matches(texts, r"[^\s0-9]") if hint < Hint.PROSE else texts.is_not_null()
    runs = texts.filter(wanted).str.extract_all(_BARE).to_frame("run").with_columns(row=wanted.arg_true())
    runs = runs.explode("run", empty_as_null=False).drop_nulls()
    rows = runs["row"].filter(_are_valid(runs["run"]))
    return matches(texts, _GROUPED).scatter(rows, True)


def _are_valid(numbers: pl.Series) -> pl.Series:
    """Whether each run of digits has an issuer's range and length, and Luhn's check digit."""
    issued = matches(numbers, f"^(?:{_ISSUED})$")
    rest = numbers.filter(issued).cast(pl.UInt64).to_numpy()
    total = np.zeros(len(rest), np.uint64)
    while rest.any():
        rest, pair = np.divmod(rest, np.uint64(100))
        total += pair % 10 + _DOUBLED[pair // 10]
    return issued.scatter(issued.arg_true(), pl.Series(total % 10 == 0))


def suspects(texts: pl.Series) -> pl.Series:
    """The places of bare numbers, if so many of them could be cards' that chance cannot explain it."""
    alone = matches(texts, _ALONE)
    numbers = texts.filter(alone).str.strip_chars()
    valid = _are_valid(numbers)
    enough = (
        valid.sum() >= _SUSPECT_SHARE * len(valid) and numbers.filter(valid).n_unique() >= _LEAST_SUSPECTS
    )
    return alone.arg_true().filter(valid & enough)


FINDER = Finder(_hint, lambda _: f"[0-9]{{13}}|{_GROUPED}", _spans, _narrow)
