"""Tells a label, such as a header, a key or a sheet's name, from data that stands in its place.

Labels are written to mapping files and messages, which are not encrypted, so none may be personal.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise

from clew.ingest.inference.headers import read_header
from clew.ingest.inference.words import common_value_sets, split_words

# OData's annotations and the names of large images only look like email addresses.
_EMAIL = r"(?<![^\s<(])[^\s@<(]+@(?!odata\.|microsoft\.(?:dynamics|graph)\.|\dx\.)[\w-]+\.[^\W\d]{2}"
_CONTACT = re.compile(rf"{_EMAIL}|\+\d[\d ()./-]{{8}}", re.IGNORECASE)
# An account, phone or identity number, or a UUID. Eight digits may be a date, and fewer a field's number.
_LONG_NUMBER = re.compile(r"[A-Z]{0,3}[- (]?(?:\d[- ()]{0,2}){9,}|(?i:[0-9a-f]{8}-[0-9a-f-]{27})")
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b|\d\d-\d\d-\d{4}\b")
_RECORD_ID = re.compile(r"\d{5,}|[A-Za-z]{1,4}[-_]?\d{5,}|[0-9a-f]{16,}")
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:[ ,.'’-]+[^\W\d_]+)*\.?")
_MONTHS_THAT_ARE_NAMES = frozenset({"jan", "april", "may", "june", "august"})
_MOST_WORDS_OF_NAME = 4
_KEYS_JUDGED = 50
_CHARACTERS_JUDGED = 300

# Keys are data where at least this many differ, and nearly all are in at most a tenth of the objects.
_FEWEST_RARE_KEYS = 10
_RARE = 0.1
_NEARLY_ALL = 0.8


class Wording(Enum):
    PERSONAL = auto()  # ann@example.com, Report for Ann Lee
    HEADER = auto()  # Surname, customer_id
    LIKE_NAME = auto()  # Ann, Ann Quill, and also Grant Scheme
    VALUE = auto()  # Leeds, Mrs
    LIKE_HEADER = auto()  # Owner, Pet name, and also Quill Company
    UNKNOWN = auto()


def wording(text: str) -> Wording:
    text = text.strip()[:_CHARACTERS_JUDGED]
    if _CONTACT.search(text) or (_LONG_NUMBER.fullmatch(text) and not _DATE.match(text)):
        return Wording.PERSONAL
    header, known = read_header(text), common_value_sets()
    if not header.loose and (header.concept or header.subjects or header.key):
        return Wording.HEADER
    words = split_words(text)
    if any(_is_full_name(*pair) for pair in pairwise(words)):
        return Wording.PERSONAL
    if header.loose and header.concept != "name" and not header.key and _could_be_name(text):
        if (header.unknown & known["given"]) - _MONTHS_THAT_ARE_NAMES:
            return Wording.LIKE_NAME
        listed = any(" ".join(words) in known[kind] for kind in ("given", "family", "city", "honorific"))
        if listed or header.unknown & known["family"] & set(words[-1:]):
            return Wording.VALUE
    if not header.loose:
        return Wording.LIKE_HEADER if header.qualifiers else Wording.UNKNOWN
    # One known word says little among many unknown ones, and Mill Road is a street itself.
    understood = len(header.unknown) <= 2 and (
        header.concept not in (None, "street") or header.subjects or header.key
    )
    return Wording.LIKE_HEADER if understood else Wording.UNKNOWN


def states_type(text: str) -> bool:
    """Person and Company are headers, and also the values of a column that says what each row is."""
    known = common_value_sets()
    return text.lower() in known["Person"] | known["Organization"]


def personal_labels(labels: Collection[str]) -> set[str]:
    """Those of a table's headers, an object's keys or a workbook's sheets that name someone."""
    worded = {label: wording(label) for label in labels if label.strip()}
    sure = {label for label, kind in worded.items() if kind is Wording.PERSONAL}
    likely = sure | {label for label, kind in worded.items() if kind is Wording.LIKE_NAME}
    # Among names, words of the same form that no list knows are names too.
    lengths = {len(label.split()) for label in likely if _could_be_name(label)}
    strange = (label for label, kind in worded.items() if kind not in (Wording.HEADER, Wording.LIKE_HEADER))
    alike = {label for label in strange if len(label.split()) in lengths and _could_be_name(label)}
    # Max Speed and Max Load are not two people, and nor are the fields `mark` and `grant`.
    people = {label.split()[0] for label in likely if label.istitle()}
    shown = 3 * len(likely) >= len(alike) if sure else len(people) > 1 and 2 * len(people) > len(alike)
    return likely | alike if shown else sure


def data_keys(keys: Collection[str]) -> set[str]:
    """Those of an object's keys that are people or record ids, and not the names of fields."""
    return personal_labels(keys) | set(filter(_RECORD_ID.fullmatch, keys))


def are_data(keys: Sequence[str]) -> bool:
    """Whether an object files its members under people or record ids."""
    return 2 * len(data_keys(keys[:_KEYS_JUDGED])) > len(keys[:_KEYS_JUDGED])


def stand_in(label: str) -> str:
    """A name for a personal label that is the same in every load."""
    return hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]


def seldom_recur(uses: Mapping[str, int], objects: int) -> bool:
    """Whether the objects in one place each have keys of their own, as those keyed by user name do."""
    rare = [count for count in uses.values() if count <= max(1, _RARE * objects)]
    return objects > 2 and len(rare) >= _FEWEST_RARE_KEYS and sum(rare) >= _NEARLY_ALL * sum(uses.values())


def _could_be_name(text: str) -> bool:
    return len(text.split()) <= _MOST_WORDS_OF_NAME and bool(_PLAIN_WORDS.fullmatch(text.strip()))


def _is_full_name(first: str, second: str) -> bool:
    given, family = common_value_sets()["given"], common_value_sets()["family"]
    return (first in given and second in family) or (first in family and second in given)
