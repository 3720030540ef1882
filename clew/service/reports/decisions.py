"""What stewards have decided about a subject."""

from collections.abc import Iterator

from clew.clean.detection import masked
from clew.hub import entries
from clew.hub.edits import anchor_of
from clew.hub.entries import Edit, Merge, Split
from clew.hub.log import Logged
from clew.hub.policies import Rulebook
from clew.service.reports.document import Decision, RecordName
from clew.service.reports.subjects import Subject


def decisions_on(subject: Subject, rulebook: Rulebook | None) -> Iterator[Decision]:
    """Oldest first. As in the stewards' log, one that rests on a restricted record is not there."""
    state, own = subject.state, subject.origins
    for logged in state.outline.notable:
        if not isinstance(entry := logged.entry, Edit | Merge | Split) or own.isdisjoint(entry.named):
            continue
        resting = entry.records[:1] if isinstance(entry, Edit) else entry.named
        if restricted := state.restricted.intersection(origin.source for origin in resting):
            subject.unspoken.update(source.casefold() for source in restricted)
            continue
        if isinstance(entry, Edit) and not _is_about(
            subject, Logged(logged.offset, logged.recorded_at, entry)
        ):
            continue
        values = entry.values if isinstance(entry, Edit) else {}
        # The reason for joining or parting two people is as much about the other.
        why = subject.discreet(entry.why) if own.issuperset(resting) else ""
        yield Decision(
            kind=entry.kind,
            made_at=logged.recorded_at,
            records=tuple(RecordName(source=o.source, id=o.id) for o in entry.named if o in own),
            values={name: _masked(subject, rulebook, entry, name, text) for name, text in values.items()},
            why=_masked(subject, rulebook, entry, "description", why),
            undone=logged.offset in state.undone,
        )


def _is_about(subject: Subject, edit: Logged[Edit]) -> bool:
    """An edit names all its entity's records, and after a split is about just one side."""
    records = edit.entry.records
    anchor = anchor_of(edit, subject.live(records), subject.state.standing(Split))
    return (anchor or records[0]) in subject.origins


def _masked(
    subject: Subject, rulebook: Rulebook | None, decision: entries.Decision, name: str, text: str
) -> str:
    if rulebook is None or not text:
        return text
    sources = {origin.source for origin in decision.named if origin in subject.origins}
    kinds = ((source, type_name) for source in sources for type_name in subject.mapping(source).types)
    return masked(text, {probe for kind in kinds for probe in rulebook.property(*kind, name)})
