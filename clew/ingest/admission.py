"""Decides, against the journal, what becomes of each row that arrives for one source."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from clew.clean import with_computed
from clew.clean.kernels import present
from clew.hub.entries import Counts
from clew.hub.rows import distinct, numbered, where
from clew.hub.timeline import is_timed, latest, upserts
from clew.ingest.arrivals import Arrival
from clew.ingest.likeness import Marks, cells, lives, paired
from clew.ingest.periods import has_periods, lacking, withdrawals
from clew.ingest.repeats import all_further, repeated, table_rows, without_echoes
from clew.ingest.suppression import Sieve
from clew.ingest.times import timed
from clew.model.clues import CLUES, RAW, TIMED, raw_columns, raw_rows, row_texts
from clew.model.mapping import Mapping
from clew.model.tables import REJECTS

DIGEST_LENGTH = 16  # hexadecimal digits: one chance in 370,000 that any two of ten million rows share them
_NO_REFUSALS = pl.Schema({"arrival": pl.UInt32(), **REJECTS}).to_frame()
_NO_CLUE = pl.Series([None], dtype=pl.Int64)
_NO_CLUES = CLUES.to_frame()


@dataclass(frozen=True)
class Admitted:
    """The outcome for one arrival."""

    counts: Counts
    clues: pl.DataFrame
    confirmed: pl.DataFrame
    quarantine: pl.DataFrame


def identified(arrivals: Sequence[Arrival], mapping: Mapping) -> pl.DataFrame:
    """All the arrivals' rows, each with the number of its `arrival` and its `id`, which is null if blank."""
    tables = (a.rows.hstack([numbered("arrival", np.full(a.rows.height, n))]) for n, a in enumerate(arrivals))
    rows = pl.concat(tables, how="diagonal")
    if rows.is_empty():
        return rows.with_columns(id=pl.Series(dtype=pl.String))
    if mapping.id is None:
        return rows.with_columns(id=_digests(rows))
    if mapping.id in mapping.computed:
        ids = with_computed(raw_rows(rows), mapping.computed)[mapping.id]
    else:
        ids = rows[RAW + mapping.id]
    ids = ids.str.strip_chars().alias("id")
    return rows.hstack([ids.replace("", None) if (ids == "").any() else ids])


def admit(
    arrivals: Sequence[Arrival],
    rows: pl.DataFrame,
    earlier: pl.DataFrame,
    position: int,
    marks: Marks,
    *,
    snapshot: bool,
    sieve: Sieve | None,
) -> list[Admitted]:
    """`rows` is what `identified` gave, and `earlier` the journal's clues: for a snapshot, all of them."""
    if "deleted" not in rows.columns:
        rows = rows.hstack([pl.Series("deleted", np.zeros(rows.height, bool))])
    arrived = rows
    if sieve and rows.height:
        rows = where(rows, ~sieve.rows(rows, partial(_continuing, earlier, marks)))
    passed = rows
    rows, repeats, refused = _sifted(rows, arrivals)
    standing = where(earlier, earlier["stands"])
    rows = rows.hstack([_repeated(rows, standing, position).alias("clue")])
    kept = ["id", "line", "deleted", *(TIMED if is_timed(rows) else ())]
    unread = [a.rejects.filter(~sieve.lines(a.rejects["text"])) if sieve else a.rejects for a in arrivals]
    rejects = [own.vstack(_of_arrival(refused, n)[REJECTS.names()]) for n, own in enumerate(unread)]
    unsure = [*(a.rejects for a in arrivals), refused[REJECTS.names()]] if snapshot else []

    outcomes = []
    for number, arrival in enumerate(arrivals):
        own = _of_arrival(rows, number)
        new = ~present(own["clue"])
        accepted, confirmed = where(own, new), own["clue"].filter(~new)
        stated = accepted[[*kept, *raw_columns(arrival.rows)]]
        clues = [_NO_CLUES, stated.hstack([lives(accepted, earlier, marks)])]
        received = arrival.rows.height + arrival.rejects.height
        counts = Counts(
            received=received,
            suppressed=received - _of_arrival(passed, number).height - unread[number].height if sieve else 0,
            accepted=accepted.height,
            unchanged=len(confirmed) + _of_arrival(repeats, number).height,
            quarantined=rejects[number].height,
        )
        if snapshot and number == len(arrivals) - 1:
            absent = latest(standing, position).join(arrived, on="id", how="anti")
            clues.append(deletes := _deletes(upserts(absent), pl.concat(unsure)))
            confirmed = pl.concat([confirmed, absent.filter("deleted")["clue"]])
            counts += Counts(deleted=deletes.height)
        stamped = _stamped(pl.concat(clues, how="diagonal"), position)
        if is_timed(stamped) and stamped["row"].count():
            stamped = stamped.with_columns(table_rows(stamped, standing))
        quarantine = rejects[number].sort("line") if counts.quarantined else rejects[number]
        outcomes.append(Admitted(counts, stamped, confirmed.to_frame(), quarantine))
    if snapshot and not standing.is_empty() and (has_periods(rows) or has_periods(standing)):
        stated = pl.concat((outcome.clues for outcome in outcomes), how="diagonal")
        absent = lacking(timed(standing), timed(rows), timed(stated), position)
        outcomes[-1] = _withdrawing(outcomes[-1], absent, pl.concat(unsure), position)
    return outcomes


def _continuing(earlier: pl.DataFrame, marks: Marks, rows: pl.DataFrame) -> pl.Series:
    """Whether each row is of a record that the journal has."""
    stated = rows[["id"]].hstack([lives(rows, earlier, marks)])
    known = upserts(earlier).select("id", "life", known=True).unique()
    return stated.join(known, on=["id", "life"], how="left", maintain_order="left")["known"].fill_null(False)


def _withdrawing(last: Admitted, absent: pl.DataFrame, rejects: pl.DataFrame, position: int) -> Admitted:
    """A snapshot's last outcome, which also takes back the periods that the snapshot lacks."""
    clues = _stamped(withdrawals(_surely_missing(upserts(absent), rejects)), position)
    return replace(
        last,
        counts=last.counts + Counts(deleted=clues.height),
        clues=pl.concat([last.clues, clues], how="diagonal") if clues.height else last.clues,
        confirmed=last.confirmed.vstack(absent.filter("deleted")[["clue"]]),
    )


def _of_arrival(rows: pl.DataFrame, number: int) -> pl.DataFrame:
    return where(rows, rows["arrival"] == number)


def _deletes(missing: pl.DataFrame, rejects: pl.DataFrame) -> pl.DataFrame:
    missing = _surely_missing(missing, rejects)
    return missing.select("id", "life", deleted=pl.repeat(True, missing.height))


def _surely_missing(missing: pl.DataFrame, rejects: pl.DataFrame) -> pl.DataFrame:
    return missing.join(_perhaps_quarantined(missing, rejects), on="id", how="anti")


def _repeated(rows: pl.DataFrame, standing: pl.DataFrame, now: int) -> pl.Series:
    """For each row, the clue that already says it, or null."""
    if standing.is_empty() or (is_timed(rows) and all_further(rows, standing)):
        return _NO_CLUE.new_from_index(0, rows.height)
    last_clues = latest(standing, now)
    lasting = where(last_clues, last_clues["until"].is_null()) if is_timed(last_clues) else last_clues
    current = _same_as(rows, upserts(lasting))
    return repeated(timed(rows), standing, current) if is_timed(rows) or rows["deleted"].any() else current


def _sifted(
    rows: pl.DataFrame, arrivals: Sequence[Arrival]
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """As `_one_row_per_id`. But a batch tells a record's changes in turn, and a table its periods."""
    if arrivals[0].sent:
        return *without_echoes(rows), _NO_REFUSALS
    if not is_timed(rows):
        return _one_row_per_id(rows, arrivals)
    period = pl.format("{} {}", pl.col("since").cast(pl.String).fill_null(""), "id")
    winners, repeats, refused = _one_row_per_id(rows.with_columns(record="id", id=period), arrivals)
    return winners.drop("id").rename({"record": "id"}), repeats, refused


def _same_as(rows: pl.DataFrame, records: pl.DataFrame) -> pl.Series:
    """For each row, the clue of the record that has its id and its very values, or null."""
    clues = _NO_CLUE.new_from_index(0, rows.height)
    if rows.is_empty() or records.is_empty():
        return clues
    numbers, ours, theirs = paired(rows, records)
    same = pl.Series(np.ones(len(numbers), bool))
    for column in {*raw_columns(rows), *raw_columns(records)}:
        same &= cells(ours, column) == cells(theirs, column)
        if not same.any():
            return clues
    return clues.scatter(numbers.filter(same), theirs["clue"].filter(same))


def _one_row_per_id(
    rows: pl.DataFrame, arrivals: Sequence[Arrival]
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The last row of each id; the rows that only repeat one of those; and the rest, as rejects."""
    # Hashes that all differ show it in a third of the time that the ids themselves take.
    if not rows["id"].has_nulls() and len(distinct(rows["id"].hash().to_numpy())) == rows.height:
        return rows, rows.clear(), _NO_REFUSALS
    wins = rows["id"].is_last_distinct() & rows["id"].is_not_null()
    winners, others = rows.filter(wins), rows.filter(~wins)
    rivals = winners.join(others, on="id", how="semi").with_columns(clue=pl.lit(0, pl.Int64))
    repeats = _same_as(others, rivals).is_not_null()
    losers = others.filter(~repeats)
    if losers.is_empty():
        return winners, others, _NO_REFUSALS

    labels = pl.Series([arrival.label for arrival in arrivals])
    later = rivals.select("id", later=pl.format("line {} of {}", "line", pl.lit(labels).gather("arrival")))
    reason = pl.format("its id comes again with other values on {}, which was loaded instead", "later")
    refused = losers.join(later, on="id", how="left", maintain_order="left").select(
        "arrival",
        "line",
        reason=reason.fill_null("its id is blank"),
        text=raw_rows(losers).to_struct().struct.json_encode(),
        # A row that lost to another with its id stands for no further record.
        cells=pl.when(pl.col("id").is_null()).then(pl.concat_list(raw_columns(losers))),
    )
    return winners, others.filter(repeats), refused


def _perhaps_quarantined(missing: pl.DataFrame, rejects: pl.DataFrame) -> pl.DataFrame:
    """The ids of the missing records that a quarantined row may stand for.

    A bad row's id cannot be trusted to be in its place, or there at all. So it stands for any record whose
    id is among its cells, and for the record that it has most in common with, if that is half its values.
    """
    if missing.is_empty() or rejects.is_empty():
        return missing.select("id").clear()
    cell = pl.col("cell").str.strip_chars(' \t\r\n"')
    found = (
        rejects.with_row_index("row").select("row", cell="cells").explode("cell").with_columns(cell).unique()
    )
    held = missing.unpivot(raw_columns(missing), index="id", value_name="cell").select("id", cell)
    held = held.filter(pl.col("cell") != "").unique()
    # A value that many missing records hold says little, and would pair each of them with each bad row.
    telling = held.filter(pl.len().over("cell") <= max(rejects.height, 100) ** 0.5)
    shared = telling.join(found, on="cell").group_by("row", "id").len()
    best = shared.filter(pl.col("len") == pl.col("len").max().over("row")).select("row", "id")
    in_row = found.with_columns(held=True)
    likeliest = (
        best.join(held, on="id")
        .join(in_row, on=["row", "cell"], how="left")
        .group_by("row", "id")
        .agg(pl.col("held").is_not_null().mean())
        .filter(pl.col("held") >= 0.5)
        .select("id")
    )
    return pl.concat([likeliest, missing.select("id").join(found, left_on="id", right_on="cell", how="semi")])


def _digests(rows: pl.DataFrame) -> pl.Series:
    """Ids for rows that have none, which depend on neither the order of rows nor that of columns.

    The second of two identical rows is a record too, with -2 after the digest. Hubs store these ids, so the
    recipe can never change.
    """
    import duckdb

    texts = row_texts(rows).to_frame("text")
    with duckdb.connect(config={"temp_directory": ""}) as connection:
        digests: pl.DataFrame = (
            connection.from_arrow(texts.to_arrow()).select(f"sha256(text)[:{DIGEST_LENGTH}] AS id").pl()
        )
    copy = pl.int_range(1, pl.len() + 1).over("id")
    return digests.select(pl.when(copy == 1).then("id").otherwise(pl.format("{}-{}", "id", copy))).to_series()


def _stamped(clues: pl.DataFrame, position: int) -> pl.DataFrame:
    ids = np.frombuffer(os.urandom(8 * clues.height), np.int64) & np.iinfo(np.int64).max
    return clues.with_columns(clue=pl.Series(ids), position=pl.lit(position, pl.Int64))
