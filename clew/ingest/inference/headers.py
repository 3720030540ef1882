"""Reads a header: what the column claims to hold, and about whom."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from clew.ingest.inference.words import lexicon, singular, split_words

CODES = frozenset(
    {"nationalId", "passportNumber", "drivingLicence", "taxId", "registrationNumber", "lei"}
    | {"model", "sku", "gtin", "doi", "isbn"}
)
DATE_PARTS = ("year", "month", "day")
_OTHER_PARTIES = frozenset({"manager", "parent", "other"})
_NAMES = ("name", "fullName", "givenName", "familyName")
_UNKNOWN = ("unknown", "")
_LONGEST_PHRASE = 7  # words, or ideographs
_LONGEST_COMPOUND = 40  # letters
_SHORT_PIECES = frozenset({"id", "nr", "no", "dt", "cd", "nm", "of"})

# A vague concept gives way to any other beside it, as in "city name" or "email address".
_VAGUE = ("name", "date", "address", "title", "description")
_COMBINED = {
    frozenset({"givenName", "familyName"}): "fullName",
    frozenset({"alias", "fullName"}): "alias",
    frozenset({"birthDate", "city"}): "birthPlace",
    frozenset({"street", "houseNumber"}): "street",
    frozenset({"phone", "fax"}): "fax",
    frozenset({"latitude", "longitude"}): "coordinates",
    frozenset({"coordinates", "latitude"}): "latitude",
    frozenset({"coordinates", "longitude"}): "longitude",
    frozenset({"nationality", "country"}): "nationality",
    **{frozenset({"birthDate", part}): f"birth{part.title()}" for part in DATE_PARTS},
}


@dataclass(frozen=True)
class Header:
    words: frozenset[str]
    """Its words that can name something, in the singular."""
    concept: str | None
    """What it says that the column holds: a key of `concepts` in headers.yaml, or a part of a birth date."""
    subjects: tuple[str, ...]
    qualifiers: frozenset[str]
    unknown: frozenset[str]

    @property
    def loose(self) -> bool:
        """It has words that are not understood, and that may change the meaning of the rest."""
        return bool(self.unknown)

    @property
    def subject(self) -> str | None:
        return self.subjects[-1] if self.subjects else None

    @property
    def foreign(self) -> bool:
        """It is about another party, such as a spouse or a director."""
        return bool(self.qualifiers & _OTHER_PARTIES)

    @property
    def key(self) -> bool:
        """It announces an id, a number or a code, and no more than that."""
        return self.concept is None and bool(self.qualifiers & {"id", "code"})


def read_headers(source: str, columns: Sequence[str]) -> dict[str, Header]:
    """Reads a source's headers together, since a word that names the source or prefixes most is its own."""
    split = [split_words(column) for column in columns]
    prefixes = Counter(words[0] for words in split if len(words) > 1)
    own = {singular(word) for word in split_words(source)}
    for prefix, count in prefixes.items():
        if count > max(2, 0.6 * len(columns)):
            # Beside a plain "name", any number of "spouse" columns are still the spouse's.
            rest = (read_header(c) for c, words in zip(columns, split, strict=True) if words[:1] != [prefix])
            if not any(map(_is_plain_name, rest)):
                own.add(singular(prefix))
    headers = {column: read_header(column, own) for column in columns}
    others = _words_for_others(headers.values())
    return {
        column: replace(header, qualifiers=header.qualifiers | {"other"})
        if header.unknown & others
        else header
        for column, header in headers.items()
    }


def _is_plain_name(header: Header) -> bool:
    unqualified = not (header.loose or header.foreign)
    return unqualified and header.concept in _NAMES and header.subject in (None, "Person")


def _words_for_others(headers: Collection[Header]) -> set[str]:
    """Beside a person's own name, "sponsor name" shows that "sponsor phone" is someone else's too."""
    names = [header for header in headers if header.concept in _NAMES and not header.foreign]
    if not any(_is_plain_name(name) and (name.concept != "name" or name.subject) for name in names):
        return set()
    return {word for name in names if len(name.unknown) == 1 for word in name.unknown}


def read_header(text: str, own: Collection[str] = ()) -> Header:
    """`own` are words for the source's own entity, as "director" is in a list of directors."""
    concepts, subjects, unknown = [], [], []
    qualifiers, words = set(), set()
    phrases = list(_phrases(split_words(text)))
    for phrase, (section, key) in phrases:
        if key not in ("id", "code", "neutral", "itself") or singular(phrase) in own:
            words.add(singular(phrase))
        if phrase in lexicon().numbered:
            qualifiers.add("id")
        if section == "concepts":
            concepts.append(key)
        elif section == "subjects":
            subjects.append(key)
        elif singular(phrase) in own and (section == "unknown" or key in _OTHER_PARTIES):
            continue
        elif section == "qualifiers":
            qualifiers.add(key)
        else:
            unknown.append(phrase)

    if len(unknown) == 1 and unknown[0] in lexicon().alone and set(concepts) <= {"name", "address"}:
        concepts.append(lexicon().alone[unknown.pop()])
    elif unknown == ["first"] and concepts == ["familyName"] and "neutral" in qualifiers:
        concepts, unknown = ["fullName"], []  # "first and last name"
    elif concepts == ["address"] and lexicon().alone.get(phrases[-1][0]) == "houseNumber":
        concepts = ["houseNumber"]
    concept = _one_concept(concepts)
    if concepts and concept is None:
        qualifiers.add("about")
    if "id" in qualifiers and concept not in {None, "name", "date", *CODES}:
        qualifiers.add("lookup")  # An employer_id or a country_id stands for a value that is held elsewhere.
    if "about" in qualifiers or ("id" in qualifiers and concept not in CODES):
        concept = None
    return Header(frozenset(words), concept, tuple(subjects), frozenset(qualifiers), frozenset(unknown))


def _one_concept(concepts: list[str]) -> str | None:
    """None where two concepts make a third thing, as "passport country" does."""
    left = set(concepts)
    if "date" in left and left - {"date", "birthDate", "updated", "published", *DATE_PARTS}:
        # "Data" is a date in several languages, and an empty wrapper in JSON.
        return None if concepts[0] != "date" else _one_concept(concepts[1:])
    for vague in _VAGUE:
        if len(left) > 1:
            left.discard(vague)
    return left.pop() if len(left) == 1 else _COMBINED.get(frozenset(left))


def _phrases(words: list[str]) -> Iterator[tuple[str, tuple[str, str]]]:
    """The longest known phrases from left to right, each with its meaning. Bare numbers are left out."""
    meanings = lexicon().meanings
    start = 0
    while start < len(words):
        for end in range(min(len(words), start + _LONGEST_PHRASE), start, -1):
            phrase = "".join(words[start:end])
            if meaning := meanings.get(phrase) or _plural_subject(phrase):
                yield phrase, meaning
                break
        else:
            if pieces := _compound(phrase):
                yield from ((piece, meanings[piece]) for piece in pieces)
            elif not phrase.isdigit():
                yield phrase, _UNKNOWN
        start = end


def _plural_subject(phrase: str) -> tuple[str, str] | None:
    meaning = lexicon().meanings.get(singular(phrase))
    return meaning if meaning and meaning[0] == "subjects" else None


def _compound(word: str) -> tuple[str, ...]:
    """The fewest known words that, run together, make this one: "kundennummer" or "custfirstname"."""
    if len(word) > _LONGEST_COMPOUND:
        return ()
    meanings = lexicon().meanings
    best: dict[int, tuple[str, ...]] = {0: ()}
    for end in range(2, len(word) + 1):
        splits = [
            (*pieces, word[start:end])
            for start, pieces in best.items()
            if word[start:end] in meanings and (end - start > 2 or word[start:end] in _SHORT_PIECES)
        ]
        if splits:
            best[end] = min(splits, key=len)
    return best.get(len(word), ())
