"""Calling a host's registered Python."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from inkover_agents.endings import Declined, Failed
from inkover_agents.feeds import reports
from inkover_agents.runtime.context import RunContext, contained
from inkover_agents.workflows import registry
from inkover_staging import effective, sql
from inkover_staging.errors import InkoverError
from inkover_staging.stager import Outcome

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageContext:
    """What a Python stage is given."""

    run: RunContext
    step: int
    results: dict[str, Any]  # The latest result of each stage that has run, by name.

    @property
    def input(self) -> str:
        return self.run.input

    def read(self, dataset: str | None = None) -> Iterator[effective.Record]:
        """Every record, with the fields that the agent may read."""
        bound = self.run.dataset(dataset)
        for page in effective.pages(bound, bound.records(), self.run.changeset):
            self.run.check()
            yield from page

    def feed_rows(self, stage: str | None = None, problem: str | None = "unmatched") -> Iterator[dict[str, Any]]:
        """The rows that this run's feeds left out, each with `line`, `problem`, `reason` and `values`."""
        return map(reports.as_json, reports.each(reports.rows(self.run.run, stage=stage, problem=problem)))

    def stage(self, dataset: str, changes: Iterable[Any]) -> list[Outcome]:
        return self.run.stage(dataset, changes, step=self.step)

    def decline(self, reason: str) -> None:
        """End the run, since its task cannot be done."""
        raise Declined(reason)


def call(name: str, what: str, *arguments: Any) -> Any:
    """Its result as JSON. `what` is how the run's reason names it, should it fail."""
    try:
        with contained():
            result = registry.registered()[name](*arguments)
        return json.loads(json.dumps(result, cls=DjangoJSONEncoder, allow_nan=False))
    except InkoverError as error:
        raise Failed(f"{what} failed. {error}") from None
    except Exception as error:  # Its message may hold a hidden value.
        if sql.is_outage(error):
            raise
        logger.exception("%s failed.", what)
        raise Failed(f"{what} failed with {type(error).__name__}. The worker's log has the details.") from None
