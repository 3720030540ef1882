"""GraphQL over the planner, with a schema that is generated from the vocabulary."""

from clew.graphql.execution import execute
from clew.graphql.schema import Schema, build_schema

__all__ = ["Schema", "build_schema", "execute"]
