"""The scalars that hold a JSON object."""

from typing import NewType

import strawberry

Properties = NewType("Properties", object)
RawRecord = NewType("RawRecord", object)
Json = NewType("Json", object)

SCALARS: dict[object, strawberry.types.scalar.ScalarDefinition] = {
    Properties: strawberry.scalar(name="EdgeProperties", description="An object of texts."),
    RawRecord: strawberry.scalar(
        name="RawRecord", description="An object with a text or a number for each property."
    ),
    Json: strawberry.scalar(name="JSON", description="Any JSON value."),
}
