"""What analysts see in PostgreSQL: a schema for each declared purpose, with a view of each entity type."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from clew.governance.access import Principal, Role
from clew.governance.gate import consenting_view, view_of
from clew.hub.state import JournalState
from clew.model.visibility import View
from clew.model.vocabulary import EntityType, ValueType
from clew.service.storage import Storage

if TYPE_CHECKING:
    from clew.stores.relational.views import SqlColumn

# Changes whenever a release would make other views for the same rules.
LAYOUT = 2
SCHEMA_PREFIX = "purpose_"
_KINDS = {
    ValueType.NUMBER: "numeric",
    ValueType.DATE: "date",
    ValueType.BIRTH_DATE: "date",
    ValueType.TIMESTAMP: "timestamptz",
}


def refresh_views(storage: Storage) -> bool:
    """Makes the views for the journal's present rules. Each opens once the store has followed that far.

    False if it must be called again: the entities are not resolved yet, or a view is locked or was refused.
    """
    if not storage.engines.database:
        return True
    from clew.stores.relational.postgres import PostgresRelational
    from clew.stores.relational.views import SqlView

    store, state = storage.stores.relational, storage.journal.state()
    assert isinstance(store, PostgresRelational)
    rules = state.last_rule
    mark = f"{LAYOUT} {store.position().generation} {rules}"
    if store.views.are_complete(mark):
        return True
    # Entities from before the rule can hold a value that it hides, under a property that it shows.
    act, needed = state.at(rules).last_act, 0
    if act:
        entries = storage.changes.entries()
        if not entries or entries[-1].entry.totals.resolved < act:
            return False
        needed = len(entries)
    seen = {name: _view(name, state) for name in state.purposes}
    views = [
        SqlView(
            SCHEMA_PREFIX + purpose, name, tuple(_columns(name, declared, view)), bool(view.hidden_sources)
        )
        for purpose, view in seen.items()
        for name, declared in state.vocabulary.types.items()
    ]
    hidden = {source for view in seen.values() for source in view.hidden_sources}  # alike for all readers
    return store.views.publish(views, hidden, rules, needed, mark)


def _view(purpose: str, state: JournalState) -> View:
    """A first grant changes no rule, so a view that rests on consent is ready for it."""
    view = view_of(Principal("an analyst", Role.READER, purpose), state)
    return view if view.properties is None else consenting_view(purpose, view.hidden_sources, state)


def _columns(type_name: str, declared: EntityType, view: View) -> Iterator["SqlColumn"]:
    """A hidden property keeps its column, so that a change of basis breaks no query."""
    from clew.stores.relational.views import SqlColumn

    def consent(name: str) -> tuple[str, ...]:
        if not view.consent or view.shows(type_name, name):
            return ()
        parts = (part for part in declared.display if name == "name" and not view.shows(type_name, part))
        # What is named by its record's id shows that only if every property may, as the id could be any.
        named = declared.properties if name == "name" and declared.match == "identifier" else ()
        return view.consent.column, *dict.fromkeys([name, *parts, *named])

    yield SqlColumn("id", "id")
    yield SqlColumn("type", "type")
    yield SqlColumn("name", "name", consent=consent("name"))
    for name, stated in declared.properties.items():
        if name != "name":
            kind = _KINDS.get(stated.type, "text")
            yield SqlColumn(name, name, kind, stated.many, consent(name))
            if kind in ("date", "timestamptz"):  # which cannot hold a year alone, or tell of a missing zone
                yield SqlColumn(f"{name}:text", name, "text", stated.many, consent(name))
