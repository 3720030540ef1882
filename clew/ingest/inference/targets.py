"""Gives columns their declared properties, joining those that hold the parts of one value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from clew.ingest.inference.derived import cell, free_name
from clew.ingest.inference.entity_types import CORE_TYPES, company_name, core_ancestor, own_name
from clew.ingest.inference.likeness import MOST, NAMES, PERSON_NAMES
from clew.ingest.inference.profiles import Profile
from clew.ingest.inference.roles import Role
from clew.ingest.inference.words import lexicon, squashed
from clew.model.mapping import Mapping, Mixed, Target
from clew.model.vocabulary import Vocabulary

# Whose details a column may give and still be about an entity of each core type.
_OWN_SUBJECTS = {
    "Person": {"Person", "Contact", "Customer", "Supplier", "Account"},
    "Organization": {"Organization", "Site", "Place", "Contact", "Customer", "Supplier", "Account"},
    "Place": {"Place", "Site"},
    "Product": {"Product"},
    "Document": {"Document"},
    "Transaction": {"Transaction", "Account"},
}
_REPEATABLE = frozenset({"email", "phone", "fax", "url", "alias", "name", "nationalId", "taxId"})
_FALLBACKS = {"fullName": "name", "birthYear": "birthDate", "price": "amount", "balance": "amount"}


@dataclass
class Plan:
    columns: dict[str, tuple[Target, ...]] = field(default_factory=dict)
    computed: dict[str, str] = field(default_factory=dict)


def plan_targets(
    profile: Profile,
    roles: list[Role],
    outline: Mapping,
    vocabulary: Vocabulary,
    *,
    columns: Collection[str],
    taken: Collection[str],
) -> Plan:
    """Targets for those of `columns` that hold a declared property, given those already `taken`."""
    types = outline.types
    uses = {
        type_name: _properties(profile, roles, type_name, vocabulary, outline.mixed) for type_name in types
    }
    plan = Plan()
    declared = {name for type_name in types for name in vocabulary.types[type_name].properties}
    pairs = [(name, concept) for use in uses.values() for name, concept in use.items() if name in columns]
    concepts = {concept: name for name, concept in reversed(pairs)}
    for property_name, parts, expression in _joins(profile, concepts):
        if property_name in declared and property_name not in taken:
            name = free_name(property_name, profile.columns)
            plan.computed[name] = expression
            plan.columns |= {name: (Target(property=property_name),), **dict.fromkeys(parts, ())}

    for name in columns:
        wanted = {
            type_name: found
            for type_name, use in uses.items()
            if (found := _declared(use.get(name), type_name, vocabulary))
            and (found not in taken or found in _REPEATABLE - {"name"})
        }
        if wanted and name not in plan.columns:
            targets = tuple(Target(property=p, only=type_name) for type_name, p in wanted.items())
            shared = len(wanted) == len(types) and len(set(wanted.values())) == 1
            plan.columns[name] = (Target(property=targets[0].property),) if shared else targets
    return plan


def _declared(concept: str | None, type_name: str, vocabulary: Vocabulary) -> str | None:
    properties = vocabulary.types[type_name].properties
    names = (concept, _FALLBACKS.get(concept or ""))
    return next((name for name in names if name in properties and not properties[name].kept), None)


def _properties(
    profile: Profile, roles: list[Role], type_name: str, vocabulary: Vocabulary, mixture: Mixed | None
) -> dict[str, str]:
    """Each column that describes an entity of the type, with the concept or property that it holds."""
    core = core_ancestor(type_name, vocabulary)
    mixed = mixture is not None
    found = _users_properties(profile, type_name, vocabulary)
    roles = [role for role in roles if role.column.name not in found]
    company = company_name(roles)
    if core == "Person" and company and not any(role.concept == "employer" for role in roles):
        found[company.column.name] = "employer"

    own = _own_roles(profile, roles, core, mixed=mixed)
    if core == "Person":
        own = [role for role in own if role is not company]
    if core == "Organization" and company and mixture:
        # Where each row states its type, a company's name may stand in either column.
        general = own_name([r for r in own if r is not company and r.stated and r.concept != "title"])
        if mixture.column and general:
            found[general.column.name] = "name"
        own = [role for role in own if role is company or role.concept not in NAMES]
    elif core == "Organization" and company:
        # Any other name is then that of someone who works there.
        own = [role for role in own if role.concept != "fullName" and not _is_someone(role, company)]
    name = own_name([role for role in own if _can_name(role, core, own, mixed=mixed)])
    if name is None and core == "Product":
        name = next((role for role in own if role.concept == "description"), None)
    for role in sorted(own, key=lambda role: not role.stated):
        concept = "name" if role is name else _concept_for(role, core)
        if concept and (
            concept not in found.values() or concept in _REPEATABLE or _is_second_place(role, own)
        ):
            found[role.column.name] = concept
    return found


def _is_someone(role: Role, company: Role) -> bool:
    return role is not company and role.concept == "name" and role.column.share("person") >= MOST


def _can_name(role: Role, core: str, own: list[Role], *, mixed: bool) -> bool:
    if role.concept == "title":
        return core not in ("Person", "Organization")
    if role.stated or mixed:
        return True
    if core == "Person":
        in_parts = any(other.concept == "familyName" for other in own)
        by_values = role.concept == "fullName" and role.column.header.concept is None
        return not in_parts and (by_values or role.column.share("couldBePerson") >= MOST)
    return role.concept != "fullName"


def _users_properties(profile: Profile, type_name: str, vocabulary: Vocabulary) -> dict[str, str]:
    """Columns that are headed with the very name of a property that the user declared."""
    known = {key for section, key in lexicon().meanings.values() if section == "concepts"}
    if type_name not in CORE_TYPES:
        known &= vocabulary.types[core_ancestor(type_name, vocabulary)].properties.keys()
    properties = vocabulary.types[type_name].properties
    added = {squashed(name): name for name, p in properties.items() if name not in known and not p.kept}
    prefix = squashed(type_name)
    return {
        name: added[spelling]
        for name in (profile.columns if added else ())
        for spelling in (squashed(name).removeprefix(prefix), squashed(name))
        if spelling in added
    }


def _own_roles(profile: Profile, roles: list[Role], core: str, *, mixed: bool) -> list[Role]:
    subjects: set[str | None] = {None, *_OWN_SUBJECTS.get(core, {profile.title.subject})}
    if core == "Transaction":
        # The people and goods that it mentions are not the transaction.
        return [role for role in roles if role.subject in subjects and role.concept not in NAMES | {"url"}]
    if {"Customer", "Supplier"} <= {role.subject for role in roles}:
        mentioned = (profile.title.subject, *(role.subject for role in roles))
        first = next(subject for subject in mentioned if subject in ("Customer", "Supplier"))
        subjects -= {"Customer", "Supplier"} - {first}
    if core == "Organization" and any(r.subject == "Contact" and r.concept in NAMES for r in roles):
        subjects.discard("Contact")
    own = [role for role in roles if role.subject in subjects]
    return (
        own if core == "Person" or mixed else [r for r in own if r.concept not in PERSON_NAMES - {"fullName"}]
    )


def _concept_for(role: Role, core: str) -> str | None:
    """What a column other than the main name means for an entity of the type."""
    match role.concept:
        case "title" if core == "Person":
            return "honorific" if role.column.share("honorific") >= 0.5 else "occupation"
        case "fullName" if core == "Person" and role.stated:
            return "name"
        case "name" | "fullName" | "title":
            return None
        case "year" | "date" if core == "Document":
            return "published"
    return role.concept


def _is_second_place(role: Role, own: list[Role]) -> bool:
    """A delivery address beside a billing address is as much the entity's own."""
    first = next(other for other in own if other.concept == role.concept)
    alike = role.stated and role.column.header.words == first.column.header.words
    return alike and role.concept in ("address", "street", "city", "region", "postcode", "country")


def _joins(profile: Profile, concepts: dict[str, str]) -> Iterator[tuple[str, list[str], str]]:
    """Each property that is split over columns, with those columns and the SQL that joins them."""

    def parts(*wanted: str) -> list[str]:
        names = [concepts[concept] for concept in wanted if concept in concepts]
        whole = len(names) == len(wanted) and not any(profile.columns[name].listed for name in names)
        return names if whole else []

    if (names := parts("latitude", "longitude")) and "coordinates" not in concepts:
        latitude, longitude = (f"replace({cell(name)}, ',', '.')" for name in names)
        yield "coordinates", names, f"{latitude} || ', ' || {longitude}"
    if names := parts("surnamePrefix", "familyName") or parts("familyName", "secondSurname"):
        yield "familyName", names, _words_sql(names)
    if names := parts("houseNumber", "street"):
        yield "street", names, _words_sql(sorted(names, key=list(profile.columns).index))


def _words_sql(columns: list[str]) -> str:
    return f"concat_ws(' ', {', '.join(map(cell, columns))})"
