"""When an operator erases a record, the runs that saw it lose their payloads. Who did what, and when, stays."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from inkover_agents import runs
from inkover_agents.models import ACTIVE, ChatMessage, Memory, Note, Run, RunStatus, Step, WorkspaceFile
from inkover_staging import sql
from inkover_staging.signals import record_erased


@receiver(record_erased)
def erase_payloads(*, changesets: Collection[int], **kwargs: Any) -> None:
    """A model may repeat what it has read anywhere, so all that it said goes, in later turns too."""
    saw = Run.objects.filter(sql.Among("changeset_id", changesets))
    conversations = saw.exclude(conversation=None).values("conversation")
    touched = Run.objects.filter(Q(pk__in=saw) | Q(conversation__in=conversations))
    for run in touched.filter(status__in=ACTIVE):
        runs.finish(run, RunStatus.STOPPED, "A record that it had read was erased.")
    Step.objects.filter(run__in=touched).update(data=None, progress=None)
    Note.objects.filter(run__in=touched).delete()
    WorkspaceFile.objects.filter(Q(run__in=touched) | Q(conversation__in=conversations)).delete()
    Memory.objects.filter(conversation__in=conversations).update(state={})
    ChatMessage.objects.filter(run__in=touched, role="agent").update(text="")
    touched.update(output=None)
    touched.filter(status__in=[RunStatus.DECLINED, RunStatus.FAILED]).update(reason="Erased.")
