"""Puts the records of each type before the matcher, with the model and the decisions that apply."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from clew.hub.entries import Act, Extend, Load, Merge, Remap, Retrain, Split, Training
from clew.hub.journal import JournalState
from clew.hub.matching import Constraint, Model, Population, group_by_identifiers, match
from clew.hub.records import Records
from clew.model.progress import Progress

# The share of a type's records that must come, change or go before its model is learnt again.
MATERIAL_CHANGE = 0.1


@dataclass(frozen=True)
class Grouping:
    groups: pl.Series
    """A label for each record, shared by those that are one entity."""
    trainings: list[Training]
    """The models that had to be learnt."""


def group_records(records: Records, state: JournalState, progress: Progress) -> Grouping:
    groups = np.zeros(records.origins.height, np.int64)
    trainings = []
    for type_name in sorted(records.origins["type"].unique()):
        members = (records.origins["type"] == type_name).arg_true()
        population = _population(records, members, type_name, state)
        if state.vocabulary.types[type_name].match == "identifier":
            labels = group_by_identifiers(population)
        else:
            model = _model_in_force(state, type_name, len(members))
            matched = match(population, model, progress)
            labels = matched.groups
            if model is None:
                learnt = matched.model.model_dump_json()
                trainings.append(
                    Training(type=type_name, model=learnt, basis=state.last_act, records=len(members))
                )
        groups[members.to_numpy()] = labels - labels.min() + groups.max() + 1
    return Grouping(pl.Series("group", groups), trainings)


def _population(records: Records, members: pl.Series, type_name: str, state: JournalState) -> Population:
    """The records of one type, numbered from 0."""
    places = pl.repeat(None, records.origins.height, dtype=pl.UInt32, eager=True)
    places = places.scatter(members, pl.int_range(len(members), dtype=pl.UInt32, eager=True))

    def renumbered(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(record=places.gather(frame["record"])).drop_nulls("record")

    decisions = [logged.entry for logged in state.standing(Act) if isinstance(logged.entry, Merge | Split)]
    sides = [(d.records, d.apart_from if isinstance(d, Split) else ()) for d in decisions]
    numbers = records.numbers(origin for pair in sides for side in pair for origin in side)
    here = {origin: place for origin, record in numbers.items() if (place := places[record]) is not None}
    constraints = (
        Constraint(*(tuple(here[o] for o in side if o in here) for side in pair)) for pair in sides
    )
    return Population(
        origins=records.origins.select("source", "id")[members],
        properties=state.vocabulary.types[type_name].properties,
        values={
            name: renumbered(frame) for (kind, name), frame in records.values.items() if kind == type_name
        },
        unique_sources=frozenset(source for source, mapping in state.mappings.items() if mapping.unique),
        identifiers=renumbered(records.identifiers),
        constraints=tuple(constraint for constraint in constraints if constraint.together),
    )


def _model_in_force(state: JournalState, type_name: str, records: int) -> Model | None:
    """The type's model, unless it has none or enough has happened since for it to be learnt again."""
    training = state.trainings.get(type_name)
    if training is None:
        return None
    sources = {source for source, mapping in state.mappings.items() if type_name in mapping.types}
    turnover = 0
    for logged in state.standing(Act):
        act = logged.entry
        if logged.offset <= training.basis:
            continue
        if isinstance(act, Extend | Retrain) or (
            isinstance(act, Load | Remap) and sources & act.mappings.keys()
        ):
            return None
        if isinstance(act, Load):
            turnover += sum(p.counts.accepted + p.counts.deleted for p in act.parts if p.source in sources)
    if max(turnover, abs(records - training.records)) > MATERIAL_CHANGE * training.records:
        return None
    return Model.model_validate_json(training.model)
