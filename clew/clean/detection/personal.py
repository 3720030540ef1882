"""IBANs, national ids, emails and phone numbers, which no policy looks for by default."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from importlib import import_module

from clew.clean.detection.finders import SPACES, Finder, Hint, Span, any_word, last_before, whole
from clew.model.vocabulary import ValueType

_IBAN_START = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}[0-9]{2}")
_IBAN = re.compile(rf"[A-Za-z]{{2}}[0-9]{{2}}(?:[{SPACES}-]?[A-Za-z0-9]){{11,30}}")
_EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]+@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}")

_ID_WORDS = any_word(
    r"ssn|social security|national ?(?:id|identity|insurance)|nino|ni (?:no|number)|sin|bsn|pesel|aadhaa?r"
    r"|personnummer|cpf|dni|nie|nir|insee|codice fiscale|steuer ?id|idnr|soc sec"
)
_GAP = "[ .-]?"
# The module of python-stdnum that checks it, a spelling that speaks for itself, and one that needs a word.
_NATIONAL_IDS = [
    (
        module,
        [re.compile(rf"(?<!\w)(?<!\w[-./])(?:{own})(?!\w|[-./][0-9])") if own else None for own in shapes],
    )
    for module, *shapes in (
        ("us.ssn", "[0-9]{3}-[0-9]{2}-[0-9]{4}", "[0-9]{3} ?[0-9]{2} ?[0-9]{4}"),
        ("", "(?!BG|GB|KN|NK|NT|TN|ZZ)[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: ?[0-9]{2}){3} ?[A-D]", ""),  # UK
        ("es.dni", "[0-9]{8}-?[A-Z]", ""),
        ("es.nie", "[XYZ]-?[0-9]{7}-?[A-Z]", ""),
        ("it.codicefiscale", "[A-Z]{6}[0-9L-V]{2}[A-T][0-9L-V]{2}[A-Z][0-9L-V]{3}[A-Z]", ""),
        ("fr.nir", "[12] [0-9]{2} [0-9]{2} [0-9][0-9AB] [0-9]{3} [0-9]{3} [0-9]{2}", "[12][0-9AB]{14}"),
        ("br.cpf", r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}", "[0-9]{11}"),
        ("cn.ric", "[0-9]{6}(?:19|20)[0-9]{9}[0-9X]", ""),
        ("se.personnummer", "(?:19|20)?[0-9]{6}[-+][0-9]{4}", "(?:19|20)?[0-9]{10}"),
        ("nl.bsn", "", _GAP.join(("[0-9]{4}", "[0-9]{2}", "[0-9]{3}"))),
        ("ca.sin", "", _GAP.join(["[0-9]{3}"] * 3)),
        ("pl.pesel", "", "[0-9]{11}"),
        ("de.idnr", "", "[0-9]{2}(?: ?[0-9]{3}){3}"),
        ("in_.aadhaar", "", _GAP.join(["[0-9]{4}"] * 3)),
    )
]
_PHONE_WORDS = any_word(r"(?:tele)?phone|tel|telefon|mobile?|cell|fax|call(?:ed)?|ring|whatsapp|sms")
# The matcher is slow, and takes some dates for phones. Unless a word says so, a phone has a plus or a gap.
_DATE = re.compile(
    r"\s*(?:[0-9]{4}(?:[-/.][0-9]{1,2}){2}|(?:[0-9]{1,2}[-/.]){2}[0-9]{4})(?:[ T][0-9:.+Z-]*)?\s*"
)
_SPACED = re.compile(r"[+\uff0b]|\d[^\w]{1,4}\d")
_DIGITS = re.compile("[0-9]")
_LEAST_DIGITS = 6


def _named_by(
    words: re.Pattern[str] | None = None, value_type: ValueType | None = None
) -> Callable[[Sequence[str], Collection[ValueType]], Hint]:
    def hint(names: Sequence[str], types: Collection[ValueType]) -> Hint:
        dated = {ValueType.DATE, ValueType.BIRTH_DATE, ValueType.TIMESTAMP}.intersection(types)
        named = value_type in types or (words and not dated and any(map(words.search, names)))
        return Hint.NAMED if named else Hint.NONE

    return hint


def _is_one_number(text: str) -> bool:
    """In a column that is known for them, one that is mistyped or of another country counts too."""
    digits = len(_DIGITS.findall(text))
    return digits >= _LEAST_DIGITS and 2 * digits >= sum(map(str.isalnum, text))


def _ibans(text: str, hint: Hint, _: str | None) -> Iterator[Span]:
    from stdnum import iban

    if hint is Hint.NAMED and _is_one_number(text):
        yield whole(text)
    for found in filter(None, (_IBAN.match(text, start.start()) for start in _IBAN_START.finditer(text))):
        start = found.start()
        ends = (end for end in range(found.end(), start + 14, -1) if not text[end : end + 1].isalnum())
        for end in (end for end in ends if text[end - 1].isalnum()):
            if iban.is_valid("".join(filter(str.isalnum, text[start:end])), check_country=False):
                yield start, end
                break


def _emails(text: str, hint: Hint, _: str | None) -> Iterator[Span]:
    if hint is Hint.NAMED and "@" in text:
        yield whole(text)
    yield from (found.span() for found in _EMAIL.finditer(text))


def _national_ids(text: str, hint: Hint, _: str | None) -> Iterator[Span]:
    if hint is Hint.NAMED and _is_one_number(text):
        yield whole(text)
        return
    for module, shapes in _NATIONAL_IDS:
        for shape, needs_word in zip(shapes, (False, hint is not Hint.NAMED), strict=True):
            for found in shape.finditer(text) if shape else ():
                if needs_word and last_before(_ID_WORDS, text, found.start()) < 0:
                    continue
                if not module or import_module(f"stdnum.{module}").is_valid(found[0].replace(" ", "")):
                    yield found.span()


def _phones(text: str, hint: Hint, region: str | None) -> Iterator[Span]:
    if hint is Hint.NAMED and _is_one_number(text):
        yield whole(text)
        return
    if hint is not Hint.NAMED and (
        _DATE.fullmatch(text) or not (_SPACED.search(text) or _PHONE_WORDS.search(text))
    ):
        return
    from phonenumbers import Leniency, PhoneNumberMatcher

    for found in PhoneNumberMatcher(text, region and region.upper(), Leniency.VALID):
        spaced = not found.raw_string.replace(".", "", 1).isdigit()
        if spaced or hint is Hint.NAMED or last_before(_PHONE_WORDS, text, found.start) >= 0:
            yield found.start, found.end


def _or_if_named(sieve: str) -> Callable[[Hint], str]:
    return lambda hint: "[0-9]" if hint is Hint.NAMED else sieve


IBANS = Finder(
    _named_by(any_word("iban")),
    _or_if_named(f"[A-Za-z]{{2}}[0-9]{{2}}(?:[{SPACES}-]?[A-Za-z0-9]){{11}}"),
    _ibans,
)
EMAILS = Finder(_named_by(value_type=ValueType.EMAIL), lambda _: "@", _emails)
NATIONAL_IDS = Finder(
    _named_by(_ID_WORDS),
    _or_if_named("(?:[0-9][ .-]?){6}|[A-Z]{6}[0-9L-V]{2}[A-T][0-9L-V]{2}"),
    _national_ids,
)
PHONES = Finder(
    _named_by(any_word("(?:tele)?phone|tel|telefon|mobile|fax"), ValueType.PHONE),
    _or_if_named(r"(?:\d\D{0,4}){6}"),
    _phones,
)
