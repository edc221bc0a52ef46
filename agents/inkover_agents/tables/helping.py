"""Joining a pass that another worker leads. On any trouble it leaves, and the leader decides what that means."""

import logging

from django.db import InterfaceError, OperationalError

from inkover_agents import logs
from inkover_agents.endings import Interruption
from inkover_agents.models import Pass, RunStatus
from inkover_agents.runtime import runner
from inkover_agents.tables.asking import Asker
from inkover_agents.tables.crews import Shift
from inkover_agents.tables.job import Job
from inkover_agents.tables.leading import present
from inkover_staging.errors import InkoverError
from inkover_staging.fence import fenced

logger = logging.getLogger(__name__)


class _Helping(Shift):
    def is_over(self) -> bool:
        return self.exhausted or self.concurrency < self.job.concurrency  # The end of a budget is the leader's.


def help_with(pass_id: int, lease: str) -> None:
    row = Pass.objects.filter(pk=pass_id, finished=False, run__lease=lease, run__status=RunStatus.RUNNING).first()
    if row is None or row.size is None or str((run := runner.load(row.run_id)).lease) != lease:
        return
    with logs.of_run(run.pk), present(row.pk, run.lease) as alone:
        try:
            if alone:
                context = runner.open_context(run).below(row.key.removesuffix("/"))
                job = Job(context, next(s for s in context.definition.workflow if s["name"] == row.stage))
                if job.recipe == row.recipe:  # Otherwise this worker's settings name another model.
                    with fenced():
                        _Helping(Asker(job), row.pk, row.size).work()
        except (Interruption, InkoverError, OperationalError, InterfaceError) as error:
            logger.info("This worker has left run %s (%s).", run.pk, type(error).__name__)
