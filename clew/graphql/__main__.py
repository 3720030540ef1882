"""Prints the core vocabulary's schema, as docs/schema.graphql holds it."""

from clew.graphql import build_schema
from clew.model.vocabulary import Vocabulary

if __name__ == "__main__":
    print(build_schema(Vocabulary.core()))
