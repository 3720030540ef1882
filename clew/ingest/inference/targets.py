"""Gives columns their declared properties, joining those that hold the parts of one value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from clew.ingest.inference.entity_types import CORE_TYPES, company_name, core_ancestor, own_name
from clew.ingest.inference.headers import DATE_PARTS
from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.roles import NAMES, PERSON_NAMES, Role
from clew.ingest.inference.words import lexicon, squashed
from clew.model.mapping import Target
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
_REPEATABLE = frozenset({"email", "phone", "fax", "url", "alias", "name"})
_FALLBACKS = {"fullName": "name", "birthYear": "birthDate", "price": "amount"}


@dataclass
class Plan:
    columns: dict[str, tuple[Target, ...]] = field(default_factory=dict)
    computed: dict[str, str] = field(default_factory=dict)


def plan_targets(
    profile: Profile,
    roles: list[Role],
    types: tuple[str, ...],
    vocabulary: Vocabulary,
    *,
    columns: Collection[str],
    taken: Collection[str],
) -> Plan:
    """Targets for those of `columns` that hold a declared property, given those already `taken`."""
    uses = {
        type_name: _properties(profile, roles, type_name, vocabulary, mixed=len(types) > 1)
        for type_name in types
    }
    plan = Plan()
    declared = {name for type_name in types for name in vocabulary.types[type_name].properties}
    concepts = {concept: name for use in uses.values() for name, concept in use.items() if name in columns}
    for property_name, parts, expression in _joins(profile, concepts):
        if property_name in declared and property_name not in taken:
            # SQL does not tell names apart by letter case.
            clash = property_name.lower() in map(str.lower, profile.columns)
            name = f"{property_name} (joined)" if clash else property_name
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
    profile: Profile, roles: list[Role], type_name: str, vocabulary: Vocabulary, *, mixed: bool
) -> dict[str, str]:
    """Each column that says something of an entity of the type, with the concept or property that it holds."""
    core = core_ancestor(type_name, vocabulary)
    found = _users_properties(profile, type_name, vocabulary)
    roles = [role for role in roles if role.column.name not in found]
    company = company_name(roles)
    if core == "Person" and company and not any(role.concept == "employer" for role in roles):
        found[company.column.name] = "employer"

    own = _own_roles(profile, roles, core, mixed=mixed)
    if core == "Organization" and company:
        own = [role for role in own if role is company or role.concept not in NAMES or not mixed]
    name = own_name([r for r in own if r.concept != "title" or core not in ("Person", "Organization")])
    if core == "Person" and name and not name.stated and any(r.concept == "familyName" for r in own):
        name = None
    for role in sorted(own, key=lambda role: not role.stated):
        concept = "name" if role is name else _concept_for(role, core)
        if concept and (concept not in found.values() or concept in _REPEATABLE or _is_second_place(role)):
            found[role.column.name] = concept
    if (
        core in ("Thing", "Product", "Place")
        and name is None
        and not own
        and (label := _label(profile, found))
    ):
        found[label.name] = "name"
    return found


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
        case "fullName" if core == "Person":
            return "name"
        case "name" | "fullName" | "title":
            return None
        case "year" | "date" if core == "Document":
            return "published"
    return role.concept


def _is_second_place(role: Role) -> bool:
    """A delivery address beside a billing address is as much the entity's own."""
    return role.stated and role.concept in ("address", "street", "city", "region", "postcode", "country")


def _label(profile: Profile, found: Collection[str]) -> Column | None:
    """The only column of varied text in a source where nothing else is recognised."""
    texts = [
        column
        for column in profile.columns.values()
        if column.name not in found and column.variety >= 0.5 and column.share("code") < 0.3
    ]
    plain = len(texts) == 1 and not (texts[0].header.foreign or texts[0].header.qualifiers or texts[0].listed)
    return texts[0] if plain else None


def _joins(profile: Profile, concepts: dict[str, str]) -> Iterator[tuple[str, list[str], str]]:
    """Each property that is split over columns, with those columns and the SQL that joins them."""

    def parts(*wanted: str) -> list[str]:
        names = [concepts[concept] for concept in wanted if concept in concepts]
        whole = len(names) == len(wanted) and not any(profile.columns[name].listed for name in names)
        return names if whole else []

    born = parts("birthYear", "birthMonth", "birthDay")
    for property_name, names in (("birthDate", born), ("date", parts(*DATE_PARTS))):
        if names and property_name not in concepts:
            yield property_name, names, _date_sql(*(profile.columns[name] for name in names))
    if (names := parts("latitude", "longitude")) and "coordinates" not in concepts:
        latitude, longitude = (f"replace({_cell(name)}, ',', '.')" for name in names)
        yield "coordinates", names, f"{latitude} || ', ' || {longitude}"
    if names := parts("houseNumber", "street"):
        names.sort(key=list(profile.columns).index)
        yield "street", names, f"concat_ws(' ', {', '.join(map(_cell, names))})"


def _date_sql(year: Column, month: Column, day: Column) -> str:
    if month.share("words") > 0.5:
        return f"concat_ws(' ', {_cell(day.name)}, {_cell(month.name)}, {_cell(year.name)})"
    # Spreadsheets write 7 as 7.0. Without the larger part, the smaller ones mean nothing.
    y, m, d = (f"try_cast(try_cast({_cell(c.name)} AS DOUBLE) AS INTEGER)" for c in (year, month, day))
    return f"coalesce(printf('%d-%02d-%02d', {y}, {m}, {d}), printf('%d-%02d', {y}, {m}), {_cell(year.name)})"


def _cell(column: str) -> str:
    """SQL for a column's text, which is null where the cell is empty."""
    quoted = column.replace('"', '""')
    return f"""nullif(trim("{quoted}"), '')"""
