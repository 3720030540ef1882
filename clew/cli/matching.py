"""The commands that question, judge and retrain the matcher."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clew.cli import summaries
from clew.cli.session import say, with_hub
from clew.cli.stewardship import recorded, why
from clew.cli.summaries import counted, plain

if TYPE_CHECKING:
    from clew.api import Hub
    from clew.service.explanations import Explanation

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_first = click.option(
    "--first", type=click.IntRange(0), default=20, show_default=True, help="How many to list."
)
# In bits, the least weight that earns each word.
_STRENGTHS = ((10, "very strongly"), (5, "strongly"), (2, "somewhat"), (0.5, "slightly"))


@click.command()
@click.argument("one", metavar="ID")
@click.argument("other", metavar="[ID]", required=False)
@_json
@with_hub
def explain(hub: "Hub", one: str, other: str | None, as_json: bool) -> None:
    """Say why two records (SOURCE:ID) are together or apart, or how one entity's records are linked."""
    found = hub.explain(one, other)
    if as_json:
        named = [asdict(each) | {"one": str(each.one), "other": str(each.other)} for each in found]
        say(json.dumps(named, indent=2, ensure_ascii=False))
    else:
        say("\n\n\n".join("\n".join(_explained(each)) for each in found) or "The entity has only one record.")


@click.command()
@_first
@_json
@with_hub
def review(hub: "Hub", first: int, as_json: bool) -> None:
    """List what needs a steward, most useful first. `clew answer` settles a pair."""
    queue = hub.review()
    if as_json:
        say(queue.head(first).write_json())
    elif queue.is_empty():
        say("Nothing needs review.")
    else:
        rows = (
            (
                f"{kind} {offset}" if offset else kind,
                one,
                other,
                "" if chance is None else _percent(chance),
                detail,
            )
            for kind, one, other, chance, offset, detail in queue.head(first).iter_rows()
        )
        say(summaries.table(("kind", "one", "other", "same", "about"), rows))
        say(
            f"\n{queue.height:,} in all. `clew explain ONE OTHER` shows a pair, and `clew answer` settles it."
        )


@click.command()
@click.argument("one", metavar="SOURCE:ID")
@click.argument("other", metavar="SOURCE:ID")
@click.argument("verdict", type=click.Choice(["same", "different"]))
@why
@with_hub
def answer(hub: "Hub", one: str, other: str, verdict: str, why: str) -> None:
    """Say whether two records are one entity. It holds at once, and teaches the next training."""
    recorded(hub, hub.answer(one, other, same=verdict == "same", why=why))


@click.command()
@click.option("--threshold", type=float, metavar="P", help="The probability above which records join.")
@click.option("--pin/--no-pin", default=None, help="Whether loads are to leave the models alone from now on.")
@click.option(
    "--dry-run", is_flag=True, help="List the merges and splits that would follow, and change nothing."
)
@_first
@with_hub
def retrain(hub: "Hub", threshold: float | None, pin: bool | None, dry_run: bool, first: int) -> None:
    """Apply edited mappings, and learn the matching models again."""
    if not dry_run:
        recorded(hub, hub.retrain(threshold=threshold, pin=pin))
        return
    found = hub.preview(threshold=threshold)
    for ids, names in found.merges.head(first).iter_rows():
        say(plain("merge " + " + ".join(map(_entity, ids, names))))
    for ids, names, parts in found.splits.head(first).iter_rows():
        say(plain(f"split {_entity(ids[0], names[0])} into " + " | ".join(", ".join(part) for part in parts)))
    merges, splits = counted(found.merges.height, "merge"), counted(found.splits.height, "split")
    say(f"Retraining would cause {merges} and {splits}. Nothing changed.")


@click.command()
@click.argument("truth", type=click.Path(path_type=Path))
@_json
@with_hub
def evaluate(hub: "Hub", truth: Path, as_json: bool) -> None:
    """Score the hub's pairs of records against TRUTH, a file with the columns source, id and cluster."""
    score = hub.evaluate(truth)
    if as_json:
        say(json.dumps(asdict(score)))
        return
    say(f"precision {score.precision:.4f}, recall {score.recall:.4f}, F1 {score.f1:.4f}")
    errors = f"{counted(score.false_pairs, 'pair')} joined wrongly, and {score.missed_pairs:,} missed"
    say(f"Of {counted(score.records, 'record')}: {errors}.")
    if score.unlabelled or score.unknown:
        say(f"Left out: {score.unlabelled:,} only in the hub, and {score.unknown:,} only in the truth.")


def _explained(explanation: "Explanation") -> Iterator[str]:
    one, other, weighing = explanation.one, explanation.other, explanation.weighing
    yield plain(
        f"{one} and {other} are {'one entity' if explanation.together else 'apart'}. {explanation.reason}"
    )
    if weighing is None:
        return
    yield f"By their values alone, the chance that they are one is {_percent(weighing.probability)}.\n"
    rows = [
        (w.property, *explanation.values.get(w.property, ("", "")), w.agreement, *_weight(w.bits))
        for w in weighing.weights
    ]
    rows.append(("any two records", "", "", "are seldom one", *_weight(weighing.prior)))
    if weighing.kinship < -_STRENGTHS[-1][0]:
        rows.append(("relatives or branches", "", "", "often agree like this", *_weight(weighing.kinship)))
    yield summaries.table(("", str(one), str(other), "they are", "bits", "that speaks"), rows)


def _weight(bits: float) -> tuple[str, str]:
    strength = next((word for least, word in _STRENGTHS if abs(bits) >= least), None)
    return f"{bits:+5.1f}", f"{strength} {'for' if bits > 0 else 'against'}" if strength else "neither way"


def _percent(chance: float) -> str:
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _entity(entity: str, name: str | None) -> str:
    return f"{entity} ({name})" if name else entity


COMMANDS: list[click.Command] = [explain, review, answer, retrain, evaluate]
