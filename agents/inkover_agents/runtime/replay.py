"""Going through a run again from its log alone: no model is called, no tool runs, and nothing is written."""

from dataclasses import dataclass
from typing import Any, NoReturn

from inkover_agents.blueprints import Blueprint
from inkover_agents.conf import AgentSettings
from inkover_agents.definitions import Definition
from inkover_agents.endings import Ending, Interruption
from inkover_agents.models import AgentVersion, Run, RunStatus, Step, StepKind
from inkover_agents.runtime.context import RunContext
from inkover_agents.runtime.journal import Journal
from inkover_audit.log import Actor
from inkover_staging import access
from inkover_staging.errors import Conflict
from inkover_staging.fence import fenced
from inkover_staging.models import Role


@dataclass(frozen=True)
class Replay:
    status: str
    reason: str
    output: Any
    steps: list[Step]
    faithful: bool  # Whether it took the same steps to the same end as the run.


class _EndOfLog(Interruption):
    pass


class _Recording(Journal):
    def __init__(self, run: Run, steps: list[Step]) -> None:
        self.steps = {step.key: step for step in steps if step.key}
        self.unused = {key for key, step in self.steps.items() if step.kind != StepKind.TOOL_CALL}

    def recall(self, key: str) -> Step | None:
        self.unused.discard(key)
        return self.steps.get(key)

    def write(self, **fields: Any) -> NoReturn:
        raise _EndOfLog


class _ReplayContext(RunContext):
    """New work starts with one of these, so none ever starts."""

    def check(self, *, may_drain: bool = True) -> NoReturn:
        raise _EndOfLog

    def client(self) -> NoReturn:
        raise _EndOfLog


def replay_run(run: Run, *, actor: Actor) -> Replay:
    """The tool loop runs again on the logged answers and results. A workflow's code does not: its log is read back."""
    access.require(actor, run.organization_id, Role.VIEWER)
    run = Run.objects.select_related("version").get(pk=run.pk)
    steps = list(run.steps.order_by("number"))
    if run.active or any(step.data is None for step in steps):
        raise Conflict(
            f"{run} cannot be replayed: {'it is still going' if run.active else 'its log was pruned or erased'}."
        )
    blueprint, journal = _bare(run.version, run), _Recording(run, steps)
    if blueprint.definition.workflow is not None or "test" in run.options:
        return Replay(run.status, run.reason, run.output, steps, True)
    # The public names import this module, and must not load LangGraph.
    from inkover_agents.runtime.loop import run_loop

    context = _ReplayContext(run, blueprint, AgentSettings({}, {}), journal, blueprint.definition.limits)
    status, reason, output = RunStatus.SUCCEEDED, "", None
    try:
        with fenced(read_only=True):
            output = run_loop(context, run.input)
    except Ending as ending:
        status, reason = ending.status, str(ending)
    except _EndOfLog:  # A limit, a person or a provider ended the run here.
        cut_short = run.status in (RunStatus.STOPPED, RunStatus.FAILED)
        status, reason = (RunStatus(run.status), run.reason) if cut_short else (RunStatus.FAILED, "The log ends early.")
    return Replay(status, reason, output, steps, (status, output) == (run.status, run.output) and not journal.unused)


def _bare(version: AgentVersion, run: Run) -> Blueprint:
    """With no datasets and no tools: they may be gone by now, and the log has all that they gave."""
    definition = Definition.of(version.definition)
    below = {name: _bare(AgentVersion.objects.get(pk=run.specialists[name]), run) for name in definition.specialists}
    return Blueprint(definition, {}, {}, frozenset(), definition.confidence, below)
