"""What the policies find. It is worked out from the journal when asked for, so it outlasts no purge."""

from collections.abc import Iterable, Iterator

import polars as pl

from clew.clean.detection import Probe
from clew.clean.detection.finders import Hint
from clew.clean.masking import sift
from clew.hub.policies import Rulebook
from clew.hub.screening import Screened, screen
from clew.model.visibility import View

FINDINGS = pl.Schema(
    {
        "source": pl.String(),
        "column": pl.String(),
        "detector": pl.String(),
        "action": pl.String(),
        "count": pl.Int64(),  # of records
        "suspected": pl.Boolean(),  # only the column as a whole looks so
        "in_ids": pl.Boolean(),  # the column gives the records their ids, which no mask covers
        "records": pl.List(pl.String),  # their ids, or "clue N" where the id would tell too much
    }
)


def findings(by_source: Iterable[tuple[str, pl.DataFrame]], rulebook: Rulebook, view: View) -> pl.DataFrame:
    found = [FINDINGS.to_frame()]
    for source, clues in by_source:
        if source not in view.hidden_sources and not clues.is_empty():
            found += _listed(screen(source, clues, rulebook), veiled=source in view.veiled_sources)
    return pl.concat(found).sort("source", "column", "detector", "action")


def _listed(screened: Screened, *, veiled: bool) -> Iterator[pl.DataFrame]:
    if not screened.hits:
        return
    id_column = screened.rulebook.state.mappings[screened.source].id
    ids, numbered = screened.clues["id"], "clue " + screened.clues["clue"].cast(pl.String)
    probes = list({Probe(hit.detector, Hint.PROSE) for hit in screened.hits})
    telling = [hit.rows for hit in screened.hits if hit.column == id_column]
    telling += [sifted.found() for sifted in sift({"": ids}, {"": probes})]
    names = numbered if veiled else ids.clone()
    for rows in telling:
        names = names.scatter(rows, numbered[rows])
    for hit in screened.hits:
        stated = screened.source, hit.column, hit.detector.value, hit.action.value, len(hit.rows)
        row = *stated, hit.suspected, hit.column == id_column, None
        yield pl.DataFrame([row], FINDINGS, orient="row").with_columns(
            records=names[hit.rows].sort().implode()
        )
