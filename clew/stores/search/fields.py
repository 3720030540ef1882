"""Where each term was found, so that a search can pass over what its view hides."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import apsw
import numpy as np

from clew.model.consent import NOTHING
from clew.model.visibility import View
from clew.stores.frames import Integers, Mask
from clew.stores.sqlite import select

SCHEMA = "CREATE TABLE fields (number INTEGER PRIMARY KEY, field TEXT UNIQUE);"


class Field(NamedTuple):
    type: str
    property: str
    audience: Sequence[str]
    """Restricted sources, one of which a reader must see. Usually there are none, and then all may."""
    consent: str = ""
    """The index cannot tell an entity's records apart. So where they differ in this column of consent, what
    shows of them is in such a field as well."""

    def counts(self, type_name: str | None, view: View) -> bool:
        """Whether a search of that type, or of all, looks here. With consent, it is among such entities."""
        if not (consent := view.consent):
            shows = not self.consent and view.shows(self.type, self.property)
        elif self.consent:
            shows = self.consent == consent.column and (
                self.property != "name" or view.shows(self.type, "name")
            )
        else:
            shows = consent.view(NOTHING).shows(self.type, self.property)
        return (
            shows
            and type_name in (None, self.type)
            and not (self.audience and view.hidden_sources.issuperset(self.audience))
        )


def numbered(connection: apsw.Connection, fields: list[Field]) -> Integers:
    """The number of each field, from 1. Those that are new get the next."""
    spelt = [json.dumps(field if field.consent else field[:-1]) for field in fields]
    known = dict(select(connection, "SELECT field, number FROM fields"))
    for field in spelt:
        if field not in known:
            known[field] = len(known) + 1
            connection.execute("INSERT INTO fields VALUES (?, ?)", (known[field], field))
    return np.array([known[field] for field in spelt], np.int64)


def searched(connection: apsw.Connection, type_name: str | None, view: View) -> tuple[Mask, Mask]:
    """By number, whether a field counts in a search, and whether the names of its type show."""
    rows = select(connection, "SELECT field FROM fields ORDER BY number")
    fields = [Field(*parts) for parts in json.loads(f"[{','.join(field for (field,) in rows)}]")]
    counts = [field.counts(type_name, view) for field in fields]
    return np.array([False, *counts]), np.array([False, *(view.shows(f.type, "name") for f in fields)])
