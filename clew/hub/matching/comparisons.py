"""Which comparisons a type's properties call for, and the scale of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clew.hub.matching import grading, scales
from clew.hub.matching.arrays import Hashes, Ints
from clew.hub.matching.copies import WORTH
from clew.hub.matching.encoding import Column, Encoded, is_person
from clew.hub.matching.grading import Grader
from clew.hub.matching.scales import Scale
from clew.model.vocabulary import ValueType

VALUE_TYPES: dict[ValueType, tuple[Scale, Grader]] = {
    ValueType.GIVEN_NAME: (scales.GIVEN_NAME, grading.given_name),
    ValueType.FAMILY_NAME: (scales.FAMILY_NAME, grading.family_name),
    ValueType.NAME_SUFFIX: (scales.NAME_SUFFIX, grading.exact),
    ValueType.GENDER: (scales.GENDER, grading.exact),
    ValueType.BIRTH_DATE: (scales.BIRTH_DATE, grading.date),
    ValueType.DATE: (scales.DATE, grading.date),
    ValueType.TIMESTAMP: (scales.CATEGORY, grading.label),
    ValueType.EMAIL: (scales.EMAIL, grading.email),
    ValueType.PHONE: (scales.PHONE, grading.phone),
    ValueType.CODE: (scales.CODE, grading.code),
    ValueType.URL: (scales.CODE.sharing(0.5), grading.code),
    ValueType.CATEGORY: (scales.CATEGORY, grading.label),
    ValueType.NUMBER: (scales.NUMBER, grading.number),
    ValueType.COORDINATES: (scales.COORDINATES, grading.coordinates),
    ValueType.STREET: (scales.STREET, grading.street),
    ValueType.ADDRESS: (scales.STREET, grading.street),
    ValueType.POSTCODE: (scales.POSTCODE, grading.postcode),
    ValueType.CITY: (scales.AREA, grading.label),
    ValueType.REGION: (scales.AREA, grading.label),
    ValueType.COUNTRY: (scales.AREA, grading.label),
}
"""Values of any other type are compared by their words."""

ADDRESS_PARTS = ("street", "postcode", "city", "region", "country")
"""From the finest to the coarsest."""
NAME_PARTS = ("givenName", "familyName")
WORDS_IN_NAME = "words in name"
VARIANTS = ("colour", "size")
"""What tells apart things of one name, whether it is declared or kept."""
# The first level at which two addresses are plainly two.
ELSEWHERE = {scales.STREET: "the same postcode", scales.COORDINATES: "within 10 km"}


@dataclass(frozen=True)
class Comparison:
    scale: Scale
    column: Column
    kept: bool


def plan(encoded: Encoded) -> dict[str, Comparison]:
    """The comparisons by name, which is usually that of a property."""
    planned = {}
    for name, column in encoded.columns.items():
        # A part of a person's name is needed even if no record has it, as the other part may hold it.
        if column.holders or (name in NAME_PARTS and is_person(encoded.properties)):
            scale = _scale(column, encoded)
            kept = encoded.properties[name].kept and scale is not scales.VARIANT
            planned[name] = Comparison(scale, column, kept)
            if planned[name].scale is scales.NAME:
                planned["numbers in name"] = replace(planned[name], scale=scales.NUMBERS_IN_NAME)
                words = scales.WORDS_IN_TITLE if column.type is ValueType.TITLE else scales.WORDS_IN_NAME
                planned[WORDS_IN_NAME] = replace(planned[name], scale=words)
    return planned


def tallies(encoded: Encoded) -> Iterator[tuple[str, Ints, Hashes]]:
    """All that comparing has counted, by the name that it asks under: each code, with its record."""
    for name, column in encoded.columns.items():
        if column.holders:
            owners = column.owners()
            yield name, owners, column.counted
            if column.type not in VALUE_TYPES:
                yield column.words_name, owners[column.words.text], column.words.code


def understood(comparisons: dict[str, Comparison]) -> list[str]:
    """The comparisons that training finds its classes from.

    Kept columns have no say, or they would pull `same` towards whatever they happen to measure. Only
    where nothing else could identify a record do they have to.
    """
    known = {name: comparison.column for name, comparison in comparisons.items() if not comparison.kept}
    return list(known if any(c.holders and c.type in WORTH for c in known.values()) else comparisons)


def _scale(column: Column, encoded: Encoded) -> Scale:
    named = encoded.properties["name"].type
    if column.type not in VALUE_TYPES:
        return {"name": scales.NAME, "authors": scales.AUTHORS}.get(column.name, scales.TEXT)
    if column.name in VARIANTS and column.type is ValueType.CATEGORY and named is ValueType.TITLE:
        return scales.VARIANT
    scale = VALUE_TYPES[column.type][0]
    if column.type is ValueType.DATE and not encoded.properties[column.name].kept:
        return scale.differing(0.05, "close")
    if column.name == "phone" and not is_person(encoded.properties):
        return scale.differing(0.4)
    if column.type is ValueType.GIVEN_NAME and column.name not in NAME_PARTS:
        return replace(scale, tells_kin_apart=False).differing(1)
    if column.name not in ADDRESS_PARTS and column.type is not ValueType.COORDINATES:
        return scale
    # Relatives mostly live together. Branches and namesakes are mostly elsewhere, and an organisation
    # that is elsewhere has sometimes moved, while a place hardly ever has.
    if is_person(encoded.properties):
        return scale.sharing(0.85)
    moves = named is ValueType.ORGANIZATION_NAME
    if moves and scale is scales.COORDINATES:
        return scales.SITE
    return scale.sharing(0.1, 0.2).differing(0.15 if moves else 0.04, ELSEWHERE.get(scale, "different"))
