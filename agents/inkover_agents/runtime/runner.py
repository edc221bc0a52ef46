"""Taking a run from the queue to its end."""

import logging
import time
from dataclasses import replace
from typing import Any

from django.db import InterfaceError, OperationalError, connection

from inkover_agents import blueprints, budgets, conf, leases, logs, runs
from inkover_agents.builder.conversations import briefing
from inkover_agents.cases.trials import run_cases
from inkover_agents.definitions import Definition
from inkover_agents.drafts.dry_run import DryRun
from inkover_agents.endings import Draining, Ending, Failed, LeaseLost, Stopped
from inkover_agents.models import Run, RunStatus
from inkover_agents.runtime.context import RunContext
from inkover_agents.runtime.journal import Journal
from inkover_agents.tools import mcp
from inkover_agents.tools.abilities import ATTACHMENTS
from inkover_agents.workflows.runner import perform
from inkover_staging import access
from inkover_staging.documents import mirroring
from inkover_staging.errors import InkoverError
from inkover_staging.fence import fenced
from inkover_staging.models import Role

logger = logging.getLogger(__name__)


def execute(run_id: int) -> None:
    """Work on a run until it ends or is handed back. If it is not queued, do nothing."""
    seconds = conf.current_or_empty().lease_seconds
    if not (lease := leases.claim(run_id, seconds)):
        return
    run = load(run_id)
    if run.lease != lease:  # This worker stalled, and another has the run by now.
        return
    logger.info("Run %s %s.", run_id, "resumes" if run.logged else "starts", extra={"run": run_id})
    with logs.of_run(run_id), leases.kept(run, seconds, Definition.of(run.version.definition).limits.seconds):
        try:
            runs.finish(run, RunStatus.SUCCEEDED, output=_work(run), lease=run.lease)
        except Ending as ending:
            runs.finish(run, ending.status, str(ending), lease=run.lease)
        except Draining:
            logger.info("Run %s is handed back.", run_id)
            leases.release(run)
        except LeaseLost:
            logger.warning("Run %s has passed to another worker.", run_id)
        except InkoverError as error:
            runs.finish(run, RunStatus.FAILED, str(error), lease=run.lease)
        except Exception as error:
            if isinstance(error, OperationalError | InterfaceError) and not connection.in_atomic_block:
                connection.close()
                raise  # The database is away or locked. The lease runs out, and the sweeper resumes the run.
            logger.exception("Run %s broke off.", run_id)
            reason = f"It met an unexpected {type(error).__name__}. The worker's log has the details."
            runs.finish(run, RunStatus.FAILED, reason, lease=run.lease)


def execute_here(run: Run) -> None:
    """Do a run in the foreground. Ctrl-C stops it, where a killed process would leave it to a worker."""
    try:
        while run.active:
            execute(run.pk)
            run.refresh_from_db()
            if leases.draining():  # This process is itself a worker, and has handed the run back.
                return
            if run.active:  # A worker has it.
                time.sleep(0.25)
    except KeyboardInterrupt:
        runs.finish(run, RunStatus.STOPPED, f"{run.actor_name} interrupted it.", by=run.actor)
        raise


def load(run_id: int) -> Run:
    return Run.objects.select_related("organization", "agent", "version", "changeset", "actor").get(pk=run_id)


def open_context(run: Run) -> RunContext:
    """Set up, or raise before any model is called."""
    if run.actor is None:
        raise Failed(f"{run.actor_name}, who started it, no longer exists.")
    try:
        access.require(run.actor, run.organization_id, Role.EDITOR)
    except InkoverError:
        raise Failed(f"{run.actor_name}, who started it, may no longer run agents here.") from None
    if reason := runs.switched_off(run.organization_id, [run.agent.name, *run.specialists]):
        raise Stopped(reason)
    blueprint, settings = blueprints.draw(run.version.definition, run.organization, run.specialists), conf.current()
    budgets.check_models(blueprint, run.organization, settings)
    if run.agent.built_in:
        instructions = f"{blueprint.definition.instructions}\n{briefing(run)}"
        blueprint.definition = replace(blueprint.definition, instructions=instructions)
    if run.options.get("files"):
        blueprint.abilities |= {ATTACHMENTS}
    kind, blueprint = (DryRun, blueprint.forgetful()) if "try" in run.options else (RunContext, blueprint)
    context = kind(run, blueprint, settings, Journal(run), blueprint.definition.limits)
    for member in blueprint.team() if blueprint.uses_model else ():
        context.below("", member).client()
    return context


def _work(run: Run) -> Any:
    context = open_context(run)
    context.check()
    with mcp.connected(context), fenced():
        blueprints.refuse_leaks(context.blueprint)  # Again, now that the parameters of MCP tools are known.
        for collection in context.blueprint.collections:
            mirroring.mirror(collection, context.datasets, actor=context.actor, check=context.check)
        output = run_cases(context) if "test" in run.options else perform(context, run.conversation_id)
    context.check(may_drain=False)
    return output
