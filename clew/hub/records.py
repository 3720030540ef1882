"""All of a hub's live records, mapped and cleaned, under one numbering."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from clew.clean import clean_records
from clew.hub.journal import JournalState
from clew.model import cleaned
from clew.model.clues import Origin, raw_rows
from clew.model.progress import Progress

ORIGINS = pl.Schema(
    {
        "source": pl.String(),
        "id": pl.String(),
        "clue": pl.Int64(),
        "type": pl.Categorical(),
        "recency": cleaned.TIME,  # when the source last changed the record, or else when its clue came
    }
)


@dataclass(frozen=True)
class Records:
    """As `Cleaned`, where `record` is a row number of `origins`."""

    origins: pl.DataFrame
    values: dict[tuple[str, str], pl.DataFrame]
    identifiers: pl.DataFrame
    edges: pl.DataFrame

    def numbers(self, origins: Iterable[Origin]) -> dict[Origin, int]:
        """The number of each of these records that is live."""
        wanted = pl.DataFrame(list(origins), {"source": pl.String, "id": pl.String}, orient="row")
        if wanted.is_empty():
            return {}
        found = (
            self.origins.select("source", "id").with_row_index().join(wanted, on=wanted.columns, how="semi")
        )
        return {Origin(source, id): record for record, source, id in found.iter_rows()}


def read_records(state: JournalState, progress: Progress) -> Records:
    origins = [ORIGINS.to_frame()]
    values = defaultdict(list)
    identifiers, edges = [cleaned.IDENTIFIERS.to_frame()], [cleaned.EDGES.to_frame()]
    for done, (source, parts) in enumerate(state.sources.items()):
        progress("Cleaning", done / len(state.sources))
        clues = state.records(source)
        if clues.is_empty():
            continue
        # The day of the last load stands for today, so that cleaning the same journal again gives the same.
        today = parts[-1].recorded_at.date()
        clean = clean_records(raw_rows(clues), state.mappings[source], state.vocabulary, today)
        renumbered = pl.col("record") + sum(frame.height for frame in origins)
        for name, frame in clean.values.items():
            values[name].append(frame.with_columns(renumbered))
        identifiers.append(clean.identifiers.with_columns(renumbered))
        edges.append(clean.edges.with_columns(renumbered))
        origins.append(
            clues.select(
                pl.lit(source).alias("source"),
                "id",
                "clue",
                type=clean.records["type"].cast(pl.Categorical),
                recency=pl.coalesce(clean.records["updated"], pl.col("position").cast(cleaned.TIME)),
            )
        )
    progress("Cleaning", 1)
    return Records(
        pl.concat(origins, rechunk=True),
        {name: pl.concat(values.pop(name), rechunk=True) for name in list(values)},
        pl.concat(identifiers),
        pl.concat(edges),
    )
