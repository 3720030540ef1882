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

_CONTACT = re.compile(r"(?<![^\s<(])[^\s@<(]+@[\w-]+\.[^\W\d]{2}|\+\d[\d ()./-]{8}")
# An account, phone or identity number, or a UUID. Eight digits may be a date, and fewer a field's number.
_LONG_NUMBER = re.compile(r"[A-Z]{0,3}[- (]?(?:\d[- ()]{0,2}){9,}|(?i:[0-9a-f]{8}-[0-9a-f-]{27})")
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b|\d\d-\d\d-\d{4}\b")
_RECORD_ID = re.compile(r"\d{5,}|[A-Za-z]{1,4}[-_]?\d{5,}|[0-9a-f]{16,}")
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:[ ,.'’-]+[^\W\d_]+)*\.?")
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
    names = {word for word in header.unknown if word in known["given"] or word in known["family"]}
    if names and 1 < len(text.split()) <= _MOST_WORDS_OF_NAME and _PLAIN_WORDS.fullmatch(text):
        return Wording.LIKE_HEADER if header.concept == "name" or header.key else Wording.LIKE_NAME
    folded = " ".join(words)
    if header.loose and folded in known["given"]:
        return Wording.LIKE_NAME
    if header.loose and any(folded in known[kind] for kind in ("family", "city", "honorific")):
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
    # Max Speed and Max Load are not two people.
    if not sure and len({split_words(label)[0] for label in likely}) < 2:
        return set()
    # Among names, words of the same form that no list knows are names too.
    lengths = {len(label.split()) for label in likely if _PLAIN_WORDS.fullmatch(label.strip())}
    strange = [label for label, kind in worded.items() if kind not in (Wording.HEADER, Wording.LIKE_HEADER)]
    alike = {
        each for each in strange if len(each.split()) in lengths and _PLAIN_WORDS.fullmatch(each.strip())
    }
    return likely | alike if 3 * len(likely) >= len(alike) else sure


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


def _is_full_name(first: str, second: str) -> bool:
    given, family = common_value_sets()["given"], common_value_sets()["family"]
    return (first in given and second in family) or (first in family and second in given)
