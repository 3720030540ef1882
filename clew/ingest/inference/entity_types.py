"""Decides what a source's rows are, and whether they mix people and companies."""

from dataclasses import dataclass

import polars as pl

from clew.clean import fold, is_blank
from clew.ingest.inference.likeness import PERSON_NAMES
from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.roles import PARTY_SUBJECTS, Role
from clew.ingest.inference.words import common_values, squashed
from clew.model.mapping import Mixed
from clew.model.vocabulary import GENERAL_TYPE, Vocabulary

CORE_TYPES = (GENERAL_TYPE, "Person", "Organization", "Place", "Product", "Document", "Transaction")

_OF_PEOPLE = PERSON_NAMES | {"birthDate", "birthYear", "gender", "nationalId", "passportNumber"}
_OF_ORGANIZATIONS = {"legalForm", "registrationNumber", "lei", "industry"}
_OF_PRODUCTS = {"sku", "gtin", "brand", "model", "price"}
_OF_DOCUMENTS = {"authors", "doi", "isbn", "publisher"}
_OF_PLACES = {"address", "street", "postcode", "coordinates", "latitude"}
_CONTACT_DETAILS = {"email", "phone", "fax", "url"}
_SUBJECT_TYPES = {"Site": "Organization", "Contact": "Person"}


@dataclass(frozen=True)
class Verdict:
    type: str
    mixed: Mixed | None = None
    sure: bool = True
    """Otherwise it is a guess, which gives way to the type of a source with the same names in it."""


def decide_type(profile: Profile, roles: list[Role], vocabulary: Vocabulary) -> Verdict:
    if profile.source.type:
        return Verdict(vocabulary.type_named(profile.source.type))
    verdict = _core_type(profile, roles)
    if own := _users_type(profile, verdict, vocabulary):
        return Verdict(own)
    if verdict.type in ("Person", "Organization") and (mixed := _mixture(profile, roles)):
        return Verdict("Person", mixed)
    return verdict


def core_ancestor(type_name: str, vocabulary: Vocabulary) -> str:
    """The nearest core type among a type and those that it extends."""
    while type_name not in CORE_TYPES:
        type_name = vocabulary.entity_type(type_name).extends or GENERAL_TYPE
    return type_name


def company_name(roles: list[Role]) -> Role | None:
    """The column headed as a company's name, if there is one."""
    names = {role.subject: role for role in reversed(roles) if role.concept == "name"}
    account = names.get("Account")
    # Sales systems call a company an account.
    return names.get("Organization") or (
        account if account and account.column.share("person") < 0.3 else None
    )


def own_name(roles: list[Role]) -> Role | None:
    """The likeliest column for the whole name of the row's entity."""
    names = [role for role in roles if role.concept in ("name", "fullName")]
    names = names or [role for role in roles if role.concept == "title"]
    return max(names, key=lambda r: (r.stated, r.column.variety >= 0.3, r.subject is None), default=None)


def _core_type(profile: Profile, roles: list[Role]) -> Verdict:
    concepts = {role.concept for role in roles}
    name = own_name(roles)
    titled = profile.title.subject
    if _records_events(profile, roles):
        return Verdict("Transaction")
    if len(concepts & _OF_DOCUMENTS) + bool(concepts & {"title", "published"}) + (titled == "Document") >= 2:
        return Verdict("Document")
    personal = concepts & _OF_PEOPLE or any(_names_people(role) for role in roles)
    if personal and len(concepts & _OF_PRODUCTS) < 2:
        return Verdict("Organization" if _people_are_contacts(profile, roles) else "Person")
    if concepts & _OF_ORGANIZATIONS:
        return Verdict("Organization")
    if concepts & _OF_PRODUCTS and not concepts & (_OF_PLACES | {"email", "phone"}):
        return Verdict("Product")
    for subject in (name and name.subject, titled, _subject_of_first_key(profile)):
        if subject and (named := _SUBJECT_TYPES.get(subject, subject)) in CORE_TYPES[1:-1]:
            return Verdict(named)
    if company_name(roles):
        return Verdict("Organization")
    return _guess(concepts, name, titled)


def _guess(concepts: set[str], name: Role | None, titled: str | None) -> Verdict:
    party = titled in PARTY_SUBJECTS or (name is not None and name.subject in PARTY_SUBJECTS)
    if name is None:
        if party or concepts & {"email", "phone"}:
            return Verdict("Person", sure=False)
        return Verdict("Place" if concepts & _OF_PLACES else GENERAL_TYPE, sure=False)
    if name.concept == "title":
        return Verdict(GENERAL_TYPE, sure=False)
    if name.column.share("organization") >= 0.3:
        return Verdict("Organization", sure=name.stated)
    if party or concepts & (_CONTACT_DETAILS | {"employer", "occupation"}):
        # Many companies have a name of two plain words, but few lists of them have nothing else.
        plain = name.column.share("couldBePerson") >= 0.8 or name.column.share("oneWord") >= 0.8
        personal = (
            (plain or "occupation" in concepts) and titled != "Supplier" and not concepts & {"url", "fax"}
        )
        return Verdict("Person" if personal or not name.column.distinct else "Organization", sure=False)
    if concepts & {"coordinates", "latitude"}:
        return Verdict("Place", sure=False)
    return Verdict("Organization" if concepts & _OF_PLACES else GENERAL_TYPE, sure=False)


def _names_people(role: Role) -> bool:
    if role.concept != "name" or role.subject not in (None, "Person", "Contact", "Customer", "Supplier"):
        return False
    column = role.column
    known = column.share("person") + column.share("givenName")
    return role.subject in ("Person", "Contact") or (known >= 0.3 and column.share("organization") < 0.6)


def _people_are_contacts(profile: Profile, roles: list[Role]) -> bool:
    """Whether the rows are companies, each with the name of someone to talk to."""
    people = [role for role in roles if role.concept in _OF_PEOPLE or _names_people(role)]
    company = next((role for role in roles if role.concept == "name" and role not in people), None)
    if company is None or company.column.variety < 0.7 or profile.title.subject in ("Person", "Contact"):
        return False
    if {profile.title.subject, _subject_of_first_key(profile)} & {"Organization", "Site", "Supplier"}:
        return True
    incidental = all(r.subject == "Contact" or (r.concept == "fullName" and not r.stated) for r in people)
    return incidental and roles.index(company) < roles.index(people[0])


def _subject_of_first_key(profile: Profile) -> str | None:
    first = next((column for column in profile.columns.values() if column.header.key), None)
    if first and profile.source.ids is not None and not first.repeats(profile.source.ids):
        return None  # the rows' own key came beside them
    return first.header.subject if first and not first.header.loose and not first.header.foreign else None


def _records_events(profile: Profile, roles: list[Role]) -> bool:
    """Whether the rows are orders, tickets, accounts or the like, whoever they may mention."""
    concepts = {role.concept for role in roles}
    titled = profile.title.subject
    keys = [c for c in profile.columns.values() if c.header.key and not (c.header.loose or c.header.foreign)]
    subjects = {key.header.subject for key in keys}
    named = any(role.concept in ("name", *PERSON_NAMES) and role.subject != "Product" for role in roles)
    if titled == "Transaction":
        eventful = concepts & {"amount", "date", "status"} and not concepts & {"birthDate", "gender"}
        return bool(eventful) or titled in subjects or not named
    if titled not in (None, "Account"):
        return False
    # A customer's row may cite an order, but then its own id comes first and is as distinct.
    own_key = max(keys, key=lambda key: round(key.variety, 1), default=None)
    if "Transaction" in (_subject_of_first_key(profile), own_key and own_key.header.subject):
        return True
    if "Account" in (titled, _subject_of_first_key(profile)):
        # The word also serves for users and for customers, who have a name and no balance of their own.
        described = concepts & (_OF_PEOPLE | _OF_ORGANIZATIONS | _CONTACT_DETAILS)
        return (titled == "Account" and "balance" in concepts) or not (described or named)
    return (
        "amount" in concepts
        and ("date" in concepts or not named)
        and not concepts & (_OF_PEOPLE - {"fullName"})
    )


def _users_type(profile: Profile, verdict: Verdict, vocabulary: Vocabulary) -> str | None:
    """The user's own type that the source is named after, or most of whose properties it has."""
    headers = {squashed(name) for name in profile.columns}
    scores = {}
    for name, declared in vocabulary.types.items():
        if name in CORE_TYPES:
            continue
        spellings = {squashed(name), squashed(declared.plural or name)}
        named = bool(spellings & {squashed(profile.name), *profile.title.words})
        keyed = squashed(next(iter(profile.columns), "")) in {f"{spelling}id" for spelling in spellings}
        ancestor = core_ancestor(name, vocabulary)
        inherited = vocabulary.types[ancestor].properties
        own = {
            squashed(p) for p, stated in declared.properties.items() if p not in inherited and not stated.kept
        }
        found = len(own & headers)
        enough = 1 if verdict.type == ancestor else 2
        if named or keyed or (found >= enough and 2 * found >= len(own)):
            scores[name] = (named or keyed, found)
    return max(scores, key=lambda name: scores[name], default=None)


def _mixture(profile: Profile, roles: list[Role]) -> Mixed | None:
    for column in profile.columns.values():
        if 1 <= column.distinct <= 12 and column.share("kind") >= 0.9 and (values := _stated_types(column)):
            return Mixed(column=column.name, values=values)

    company = company_name(roles)
    people = [r for r in roles if r is not company and (r.concept in PERSON_NAMES or _names_people(r))]
    if company and people:
        sampled = {str(i): r.column.raw.gather(profile.sample) for i, r in enumerate((company, *people))}
        blank = pl.DataFrame(sampled).select(is_blank(pl.col(name)).alias(name) for name in sampled)
        alone = blank.filter(~pl.col("0")).select(pl.all_horizontal(pl.exclude("0"))).to_series()
        return Mixed() if alone.any() and alone.sum() >= 0.2 * len(alone) else None

    name = own_name(roles)
    if name is None or name.subject in ("Person", "Contact", "Organization", "Site"):
        return None
    both = name.column.share("organization") >= 0.1 and name.column.share("person") >= 0.2
    return Mixed() if both else None


def _stated_types(column: Column) -> dict[str, str]:
    """A column's spellings of "person" and "company", if it has both."""
    spellings = column.raw.str.strip_chars().str.to_lowercase().unique().sort().to_frame("spelling")
    values = {
        spelling: type_name
        for spelling, folded in spellings.with_columns(folded=fold(pl.col("spelling"))).iter_rows()
        for type_name in ("Person", "Organization")
        if folded in common_values()[type_name]
    }
    return values if len(set(values.values())) == 2 else {}
