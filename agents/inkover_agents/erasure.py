"""When an operator erases a record, the runs that saw it lose their payloads. Who did what, and when, stays."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q, QuerySet
from django.dispatch import receiver

from inkover_agents import models, runs
from inkover_agents.models import ACTIVE, Run, RunStatus, Step, WorkspaceFile
from inkover_staging import sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Organization
from inkover_staging.signals import record_erased
from inkover_staging.traces import Traces


@receiver(record_erased)
def erase_payloads(
    *, dataset: BoundDataset, key: str, changesets: Collection[int], traces: Traces, **kwargs: Any
) -> None:
    """A model may repeat what it has read anywhere, so all that it said goes, in every turn of its conversation."""
    touched = Run.objects.filter(sql.Among("id", _runs_that_saw(dataset.organization, changesets, traces)))
    conversations = touched.exclude(conversation=None).values("conversation")
    for run in touched.filter(status__in=ACTIVE):
        runs.finish(run, RunStatus.STOPPED, "A record that it had read was erased.")
    # Without its lease, a worker cannot log the answer to a call that was in flight.
    traces.count(touched, touched.update(output=None, lease=None))
    touched.filter(status__in=[RunStatus.DECLINED, RunStatus.FAILED]).update(reason="Erased.")
    steps = Step.objects.filter(run__in=touched)
    traces.count(steps, steps.update(data=None, progress=None))
    models.Note.objects.filter(run__in=touched).delete()
    WorkspaceFile.objects.filter(Q(run__in=touched) | Q(conversation__in=conversations)).delete()
    models.Memory.objects.filter(conversation__in=conversations).update(state={})
    models.ChatMessage.objects.filter(run__in=touched, role="agent").update(text="")
    models.Question.objects.filter(within__run__in=touched).delete()
    models.Errand.objects.filter(within__run__in=touched).exclude(error=None).update(error="Erased.")
    models.CaseResult.objects.filter(run__in=touched).update(detail="")
    for kept in (models.Mark, models.Case):
        kept.objects.filter(table=dataset.row.table_id, key=key).delete()
    _scrub_what_people_typed(dataset.organization, traces)


def _runs_that_saw(organization: Organization, changesets: Collection[int], traces: Traces) -> set[int]:
    """Those that read or changed the record, and those that got one of its values in any other way."""
    ours = organization.runs.all()
    saw = _ids(Run.objects.filter(sql.Among("changeset_id", changesets)))
    saw |= _ids(ours.filter(traces.within("input", "output", "reason")))
    for rows, field, run in (
        (Step.objects.filter(run__in=ours), "data", "run"),
        (models.Note.objects.filter(run__in=ours), "text", "run"),
        (WorkspaceFile.objects.filter(run__in=ours), "data", "run"),
        (models.Question.objects.filter(within__run__in=ours), "shown", "within__run"),
    ):
        saw |= _ids(rows.filter(traces.within(field)), run)
    talks = Run.objects.filter(sql.Among("id", saw)).exclude(conversation=None).values("conversation")
    return saw | _ids(Run.objects.filter(conversation__in=talks))


def _ids(rows: QuerySet[Any], field: str = "pk") -> set[int]:
    return set(rows.values_list(field, flat=True))


def _scrub_what_people_typed(organization: Organization, traces: Traces) -> None:
    conversations = models.Conversation.objects.filter(agent__organization=organization)
    traces.scrub(organization.runs.all(), "input", "reason", "options")
    traces.scrub(conversations, "title", "seen")
    traces.scrub(models.ChatMessage.objects.filter(conversation__in=conversations), "text")
    traces.scrub(models.Memory.objects.filter(conversation__in=conversations), "state")
    traces.scrub(models.CaseResult.objects.filter(run__organization=organization), "detail")
    traces.scrub(models.Errand.objects.filter(within__run__organization=organization), "error")
    traces.scrub(organization.drafts.all(), "definition", "schedule", "base_schedule")
    files = WorkspaceFile.objects.filter(traces.within("path", "data"), conversation__in=conversations)
    cases = models.Case.objects.filter(traces.within("name", "body"), agent__organization=organization)
    lines = models.FeedRow.objects.filter(
        traces.within("key", "reason", "cells"), intake__run__organization=organization
    )
    for rows in (files, cases, lines):
        traces.count(rows, rows.delete()[0])
