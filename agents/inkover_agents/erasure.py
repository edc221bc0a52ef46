"""When an operator erases a record, the runs that saw it lose their payloads. Who did what, and when, stays."""

import json
from collections.abc import Collection
from typing import Any

from django.db.models import Q, QuerySet
from django.dispatch import receiver

from inkover_agents import models, runs
from inkover_agents.models import ACTIVE, AgentVersion, Run, RunStatus, Step, WorkspaceFile
from inkover_staging import sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Organization
from inkover_staging.signals import record_erased
from inkover_staging.traces import Traces

# The keys of a definition or a stage under which a person writes freely. `fields` says what an extraction asks for.
PROSE = ("purpose", "instructions", "ask", "loop", "fields")


@receiver(record_erased)
def erase_payloads(
    *, dataset: BoundDataset, key: str, changesets: Collection[int], traces: Traces, **kwargs: Any
) -> None:
    """A model may repeat what it has read anywhere, so all that it said goes, in every turn of its conversation."""
    saw = _runs_that_saw(dataset.organization, changesets, traces)
    redacted = _redact_definitions(dataset.organization, traces)
    saw |= _ids(Run.objects.filter(version__in=redacted, status=RunStatus.RUNNING))  # They hold the old one.
    touched = Run.objects.filter(sql.Among("id", saw))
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
    saw |= _ids(traces.quoting(ours, "input", "output", "reason"))
    for rows, field, run in (
        (Step.objects.filter(run__in=ours), "data", "run"),
        (models.Note.objects.filter(run__in=ours), "text", "run"),
        (WorkspaceFile.objects.filter(run__in=ours), "data", "run"),
        (models.Question.objects.filter(within__run__in=ours), "shown", "within__run"),
    ):
        saw |= _ids(traces.quoting(rows, field), run)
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
    traces.scrub(organization.drafts.all(), "schedule", "base_schedule")
    traces.scrub(models.Intake.objects.filter(run__organization=organization), "notes")
    for schedules in (models.Schedule.objects, models.Schedule.history):
        traces.scrub(schedules.filter(organization=organization.pk), "input")
    for rows in (
        traces.quoting(WorkspaceFile.objects.filter(conversation__in=conversations), "path", "data"),
        traces.quoting(models.Case.objects.filter(agent__organization=organization), "name", "body"),
        traces.quoting(models.FeedRow.objects.filter(intake__run__organization=organization), "key", "reason", "cells"),
    ):
        traces.count(rows, rows.delete()[0])


def _redact_definitions(organization: Organization, traces: Traces) -> list[AgentVersion]:
    """Gives the versions that it changed. A live one stays live, so each is counted under its agent's name."""
    for draft in traces.quoting(organization.drafts.all(), "definition"):
        row = organization.drafts.filter(pk=draft.pk)
        traces.count(row, row.update(definition=traces.without(_redacted(draft.definition, traces))))
    versions, changed = AgentVersion.objects.filter(agent__organization=organization), []
    for version in traces.quoting(versions, "written", "redacted").select_related("agent"):
        if (redacted := _redacted(version.definition, traces)) != version.definition:
            versions.filter(pk=version.pk).update(written=None, redacted=redacted)
            traces.cleared[f"versions of the agent {version.agent}"] += 1
            changed.append(version)
    return changed


def _redacted(part: Any, traces: Traces) -> Any:
    """An example that quotes a value is a copy of the record, and goes whole. Prose loses just the value.

    Names, filters and choices stay, since the agent would break without them, or take other records.
    """
    if not isinstance(part, dict):  # A draft may have any shape.
        return part
    kept = part | {name: traces.without(part[name]) for name in PROSE if name in part}
    if isinstance(examples := part.get("examples"), list):
        kept["examples"] = [example for example in examples if not _quotes(example, traces)]
    if isinstance(stages := part.get("workflow"), list):
        kept["workflow"] = [_redacted(stage, traces) for stage in stages]
    return kept


def _quotes(example: Any, traces: Traces) -> bool:
    with_numbers_as_text = json.loads(json.dumps(example), parse_int=str, parse_float=str)
    return bool(traces.without(with_numbers_as_text) != with_numbers_as_text)
