"""Taking in a file from a page or over REST: at once if it is small, else in a worker."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from django.db import transaction

from inkover_audit.log import Actor
from inkover_staging import access, chunks, datasets, jobs
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Dataset, Job, Organization, Role
from inkover_staging.tables import importing, updating
from inkover_staging.tables.files import ZIP, check_size
from inkover_staging.tables.sheet import MAX_BYTES

IMPORT, UPDATE = "import", "update"
# Each of these takes a few seconds at most.
TEXT_AT_ONCE, WORKBOOK_AT_ONCE, RECORDS_AT_ONCE = 20_000_000, 3_000_000, 100_000

Result = dict[str, Any]


def submit_import(
    file: Any, *, name: str, actor: Actor, organization: Organization | str | None, **options: Any
) -> Result | Job:
    """`file` is an upload, and the options of `import_table` must be JSON."""
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if not _is_large(file):
        return _imported(importing.import_table(file, name=name, actor=actor, organization=organization, **options))
    importing.check_name(name, organization)
    return _queue(IMPORT, file, actor, organization, options | {"name": name})


def submit_update(dataset: BoundDataset, file: Any, *, actor: Actor, **options: Any) -> Result | Job:
    """A short file is long work too, if the table that it is compared with is large."""
    access.require(actor, dataset.organization.pk, Role.EDITOR)
    if not dataset.row.schema or not (_is_large(file) or dataset.records()[RECORDS_AT_ONCE:].exists()):
        return _updated(dataset, updating.update_table(dataset, file, actor=actor, **options))
    return _queue(UPDATE, file, actor, dataset.organization, options | {"dataset": dataset.row.pk})


def _is_large(file: Any) -> bool:
    is_workbook = file.read(len(ZIP)) == ZIP
    file.seek(0)
    return file.size > (WORKBOOK_AT_ONCE if is_workbook else TEXT_AT_ONCE)


def _queue(verb: str, file: Any, actor: Actor, organization: Organization, options: dict[str, Any]) -> Job:
    check_size(file.size)
    with transaction.atomic():
        job = jobs.queue(actor, organization=organization, verb=verb, options=options, total=file.size)
        chunks.keep(file, job.chunks, limit=MAX_BYTES)
    return job


def _imported(done: importing.Imported) -> Result:
    return {"dataset": done.dataset.name, "records": done.records, "notes": done.notes}


def _updated(dataset: BoundDataset, done: updating.Updated) -> Result:
    changeset = done.changeset and done.changeset.pk
    return {"dataset": dataset.name, "changeset": changeset, "counts": done.counts, "notes": done.notes}


@contextmanager
def _file_of(job: Job) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        chunks.copy(job.chunks, file)
        file.seek(0)
        yield file


@contextmanager
def _prepare_import(job: Job, actor: Actor) -> Iterator[jobs.Write]:
    with (
        _file_of(job) as file,
        importing.prepare(file, actor=actor, organization=job.organization, **job.options) as write,
    ):
        yield lambda: {"result": _imported(write())}


@contextmanager
def _prepare_update(job: Job, actor: Actor) -> Iterator[jobs.Write]:
    options = dict(job.options)
    dataset = datasets.find(Dataset.objects.get(pk=options.pop("dataset")), actor=actor, role=Role.EDITOR)
    with _file_of(job) as file, updating.prepare(dataset, file, actor=actor, **options) as write:
        yield lambda: {"result": _updated(dataset, write())}


jobs.KINDS.update({IMPORT: _prepare_import, UPDATE: _prepare_update})
