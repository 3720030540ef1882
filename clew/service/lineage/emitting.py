"""Hands a job's run to the official OpenLineage client, which its own settings give a transport."""

from importlib.metadata import version
from typing import Any

from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as events
from openlineage.client.generated import column_lineage_dataset as lineage
from openlineage.client.generated.error_message_run import ErrorMessageRunFacet
from openlineage.client.generated.input_statistics_input_dataset import InputStatisticsInputDatasetFacet
from openlineage.client.generated.job_type_job import JobTypeJobFacet
from openlineage.client.generated.output_statistics_output_dataset import OutputStatisticsOutputDatasetFacet
from openlineage.client.generated.schema_dataset import SchemaDatasetFacet, SchemaDatasetFacetFields

from clew.service.lineage.jobs import Column, Dataset, Job

PRODUCER = f"pkg:generic/clew@{version('clew')}"
_CLOSING_SECONDS = 5


class Emitter:
    def __init__(self) -> None:
        self._client = OpenLineageClient()

    def emit(self, job: Job, error: str | None) -> None:
        self._client.emit(_event(job, error))

    def close(self) -> None:
        self._client.close(_CLOSING_SECONDS)


def _event(job: Job, error: str | None) -> events.RunEvent:
    assert job.run
    assert job.at
    kind = JobTypeJobFacet("BATCH", "CLEW", job.name.partition(".")[0].upper(), producer=PRODUCER)
    failure: dict[str, Any] = {}
    if error:
        failure["errorMessage"] = ErrorMessageRunFacet(error, "python", producer=PRODUCER)

    def counted(dataset: Dataset, name: str, facet: Any) -> dict[str, Any]:
        known = job.state == "COMPLETE" and dataset.rows is not None
        return {name: facet(rowCount=dataset.rows, producer=PRODUCER)} if known else {}

    return events.RunEvent(
        eventType=events.RunState(job.state),
        eventTime=job.at.isoformat(),
        producer=PRODUCER,
        run=events.Run(job.run, failure),
        job=events.Job(job.namespace, job.name, {"jobType": kind}),
        inputs=[
            events.InputDataset(
                *own.key,
                counted(own, "inputStatistics", InputStatisticsInputDatasetFacet),
                facets=_facets(own),
            )
            for own in job.inputs
        ],
        outputs=[
            events.OutputDataset(
                *own.key,
                counted(own, "outputStatistics", OutputStatisticsOutputDatasetFacet),
                facets=_facets(own),
            )
            for own in job.outputs
        ],
    )


def _facets(dataset: Dataset) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if fields := [SchemaDatasetFacetFields(column.name, column.type) for column in dataset.columns]:
        facets["schema"] = SchemaDatasetFacet(fields, producer=PRODUCER)
    if origins := {column.name: _origins(column) for column in dataset.columns if column.inputs}:
        facets["columnLineage"] = lineage.ColumnLineageDatasetFacet(origins, producer=PRODUCER)
    return facets


def _origins(column: Column) -> lineage.Fields:
    how = [lineage.Transformation("DIRECT", "TRANSFORMATION" if column.cleaned else "IDENTITY")]
    return lineage.Fields([lineage.InputField(f.namespace, f.dataset, f.column, how) for f in column.inputs])
