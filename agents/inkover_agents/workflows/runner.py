"""Running a workflow's stages in order."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from inkover_agents import schemas
from inkover_agents.endings import Failed
from inkover_agents.models import StepKind
from inkover_agents.runtime.context import RunContext, contained
from inkover_agents.workflows import each, registry
from inkover_staging import effective
from inkover_staging.errors import InkoverError
from inkover_staging.stager import Outcome

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageContext:
    """What a Python stage is given."""

    run: RunContext
    step: int
    results: dict[str, Any]  # Of the stages before it, by name.

    @property
    def input(self) -> str:
        return self.run.input

    def read(self, dataset: str | None = None) -> Iterator[effective.Record]:
        """Every record, with the fields that the agent may read."""
        bound = self.run.dataset(dataset)
        for page in effective.pages(bound, bound.records(), self.run.changeset):
            self.run.check()
            yield from page

    def stage(self, dataset: str, changes: Iterable[Any]) -> list[Outcome]:
        return self.run.stage(dataset, changes, step=self.step)


def run_workflow(context: RunContext) -> Any:
    """The result of the last stage."""
    results: dict[str, Any] = {}
    for stage in context.definition.workflow:
        name = stage["name"]
        if (done := context.recall(f"{name}.result")) is None:
            context.check()
            label = f"Stage {name} started" + " (no model)" * ("code" in stage)
            step = context.log(StepKind.STAGE, label, {"stage": name}, key=name)
            if "code" in stage:
                result = _run_code(stage, StageContext(context, step.pk, dict(results)))
            else:
                result = each.run_each(context.below(name), stage)
            done = context.log(StepKind.STAGE, f"Stage {name} finished", {"result": result}, key=f"{name}.result")
        results[name] = done.data["result"]
    if (output := context.definition.output) and (fault := schemas.fault(results[name], output)):
        raise Failed(f"The result of the stage {name} does not fit the output schema. {fault}")
    return results[name]


def _run_code(stage: dict[str, Any], context: StageContext) -> Any:
    try:
        with contained():
            result = registry.registered()[stage["code"]](context)
        return json.loads(json.dumps(result, cls=DjangoJSONEncoder, allow_nan=False))
    except InkoverError as error:
        raise Failed(f"The stage {stage['name']} failed. {error}") from None
    except Exception as error:  # Its message may hold a hidden value.
        logger.exception("The stage %s failed in run %s.", stage["name"], context.run.run.pk)
        raise Failed(
            f"The stage {stage['name']} failed with {type(error).__name__}. The worker's log has the details."
        ) from None
