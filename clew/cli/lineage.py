"""The commands that show where values came from and went."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from clew.cli.session import say, with_hub
from clew.cli.summaries import counted, plain, table

if TYPE_CHECKING:
    from clew.api import Hub
    from clew.service.lineage.jobs import Job
    from clew.service.lineage.recipients import Recipient
    from clew.service.lineage.values import Clue, TracedValue

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("entity", metavar="ID")
@click.argument("property", required=False)
@_as_json
@with_hub
def lineage(hub: "Hub", entity: str, property: str | None, as_json: bool) -> None:
    """Show where an entity's values came from, why each was chosen or not, and who has read them."""
    found = hub.lineage.trace(entity, property)
    if as_json:
        return say(
            json.dumps(dataclasses.asdict(found), indent=2, ensure_ascii=False, default=datetime.isoformat)
        )
    sections = [plain(f"{found.name or 'No name'} ({found.type} {found.id})")]
    sections += ["\n".join(map(plain, _value_lines(value))) for value in found.values]
    if property and not found.values:
        sections.append(f"It has no {property}.")
    recipients = found.values[0].recipients if property and found.values else found.recipients
    return say("\n\n".join([*sections, _readers(recipients or ())]))


@click.command()
@click.argument("name", required=False)
@click.option("--forget", is_flag=True, help="Drop the exports and outside jobs that NAME is part of.")
@_as_json
@with_hub
def jobs(hub: "Hub", name: str | None, forget: bool, as_json: bool) -> None:
    """Show the lineage graph, or what lies upstream and downstream of the job or dataset NAME."""
    if forget:
        if name is None:
            raise click.UsageError("Give the NAME of the job or dataset to forget.")
        return say(f"Forgot {counted(hub.lineage.forget(name), 'job')}.", aside=True)
    found = hub.lineage.jobs(name)
    if as_json:
        return say(json.dumps([job.model_dump(mode="json") for job in found], indent=2, ensure_ascii=False))
    return say("\n\n".join("\n".join(map(plain, _job_lines(job))) for job in found) or "There are no jobs.")


def _value_lines(value: "TracedValue") -> Iterator[str]:
    yield f"{value.property}: {value.value}"
    edit = f" The edit is at offset {value.edit}." if value.edit else ""
    yield f"  {'Chosen' if value.chosen else 'Not chosen'}. {value.reason}{edit}"
    for clue in value.clues:
        yield f"  {clue.source}:{clue.record}, {_place(clue)}"
        if clue.column:
            yield f"    {clue.column} = {clue.raw!r}: {'; '.join(clue.rules)}"


def _place(clue: "Clue") -> str:
    file = " ".join(filter(None, [clue.file, clue.sheet and f"(sheet {clue.sheet})"]))
    return ", ".join(
        filter(None, [f"clue {clue.id}", f"load {clue.load}", file, f"line {clue.line}" if clue.line else ""])
    )


def _readers(recipients: Sequence["Recipient"]) -> str:
    rows = [
        (
            r.kind,
            plain(r.name),
            r.purpose or "-",
            _time(r.first),
            _time(r.last),
            ", ".join(r.properties) or "-",
        )
        for r in recipients
    ]
    header = ("read by", "name", "purpose", "first (UTC)", "last (UTC)", "properties")
    return table(header, rows) if rows else "Nobody has read it."


def _job_lines(job: "Job") -> Iterator[str]:
    run = " ".join(filter(None, [job.state, f"{_time(job.at)} UTC" if job.at else ""]))
    yield f"{job.namespace} {job.name}  {run}".rstrip()
    yield from (f"  reads  {dataset.namespace} {dataset.name}" for dataset in job.inputs)
    yield from (f"  writes {dataset.namespace} {dataset.name}" for dataset in job.outputs)


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


COMMANDS: list[click.Command] = [lineage, jobs]
