import logging
from typing import Any

from celery import shared_task, signals
from django.db import InterfaceError, OperationalError
from django.dispatch import receiver

from inkover_agents import conf, leases, outbox
from inkover_staging.tasks import ticked

logger = logging.getLogger(__name__)


@shared_task(name="inkover.run", ignore_result=True, acks_late=False)
def run(run_id: int) -> None:
    """Acknowledged early: the lease and the sweeper see to it that a run is done, and done once."""
    from inkover_agents.runtime import runner  # Web processes import this module too.

    try:
        runner.execute(run_id)
    except (OperationalError, InterfaceError) as error:
        logger.warning("Run %s lost the database, and will resume: %s", run_id, error, extra={"run": run_id})


@shared_task(name="inkover.help", ignore_result=True, acks_late=False)
def help_with(pass_id: int, lease: str) -> None:
    """Take a share of a table run that another worker holds."""
    from inkover_agents.tables import helping

    helping.help_with(pass_id, lease)


@shared_task(name="inkover.probe", ignore_result=True)
def probe(probe_id: int) -> None:
    from inkover_agents.connections import probing

    probing.answer(probe_id)


@shared_task(name="inkover.deliver", ignore_result=True)
def deliver() -> None:
    outbox.deliver()


@receiver(ticked)
def sweep_outbox(**kwargs: Any) -> None:
    if outbox.due().exists():
        deliver.delay()  # Not here: a slow tool would hold up the tick.


@receiver(ticked)
def sweep_runs(**kwargs: Any) -> None:
    leases.sweep(conf.current_or_empty().lease_seconds)


@signals.worker_shutting_down.connect
def hand_runs_back(**kwargs: Any) -> None:
    leases.drain()
