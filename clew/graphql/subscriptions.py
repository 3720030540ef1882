"""Subscriptions to changes."""

from collections.abc import Mapping
from typing import Any

from clew.graphql.filters import Filters


def fields(objects: Mapping[str, type], filters: Filters) -> dict[str, Any]:
    return {}
