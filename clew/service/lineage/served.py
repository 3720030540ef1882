"""What the hub's answers about records give away of which entities, for the read log."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from clew.model.clues import Origin, origin_frame
from clew.service.lineage.recording import Sent
from clew.service.storage import Storage

if TYPE_CHECKING:
    from clew.service.evaluation import Preview
    from clew.service.explanations import Explanation


def in_links(links: pl.DataFrame) -> pl.DataFrame:
    return links.select(id=pl.col("entity").unique()).with_columns(records=True)


def in_records(storage: Storage, source: str | None) -> pl.DataFrame:
    """Raw records count as every property that their source's mapping gives."""
    links, giving = storage.changes.head().links, dict[str, list[str]]()
    for name, mapping in storage.journal.state().mappings.items():
        for target in (target for targets in mapping.columns.values() for target in targets):
            giving.setdefault(target.property, []).append(name)
    flags = {name: pl.col("source").is_in(sources) for name, sources in giving.items()}
    wanted = links if source is None else links.filter(source=source)
    return wanted.select(id="entity", records=True, **flags)


def in_explanations(storage: Storage, explanations: Sequence["Explanation"]) -> Sent:
    origins = origin_frame(origin for own in explanations for origin in (own.one, own.other))
    holders = _holders(storage.changes.head_near(origins).links)
    return [
        (holders[origin], ("records", *(name for name, texts in own.values.items() if texts[side])))
        for own in explanations
        for side, origin in enumerate((own.one, own.other))
        if origin in holders
    ]


def in_review(storage: Storage, queue: pl.DataFrame) -> pl.DataFrame:
    named = pl.concat_str("source", "id", separator=":").is_in(
        pl.concat([queue["one"], queue["other"]]).implode()
    )
    return in_links(storage.changes.head().links.filter(named)).with_columns(name=True)


def in_preview(preview: "Preview") -> pl.DataFrame:
    ids: Iterable[pl.Series] = (own["entities"].explode() for own in (preview.merges, preview.splits))
    return pl.concat(list(ids)).drop_nulls().to_frame("id").with_columns(name=True)


def _holders(links: pl.DataFrame) -> dict[Origin, str]:
    return {Origin(*name): id for *name, id in links.select("source", "id", "life", "entity").iter_rows()}
