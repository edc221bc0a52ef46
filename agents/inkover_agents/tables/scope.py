"""Which records a run's table stages take, beyond what its definition says."""

from typing import Any

from inkover_agents.models import Agent, Errand
from inkover_agents.workflows.schema import feeds_in, has_tables
from inkover_staging.errors import Conflict, InvalidInput


def options(agent: Agent, *, sample: Any, retry: Any, afresh: Any) -> dict[str, Any]:
    given = {name: number for name, number in (("sample", sample), ("retry", retry)) if number is not None}
    for name, number in given.items():
        if type(number) is not int or not 1 <= number < 2**63:
            raise InvalidInput(f"{name} must be a whole number, 1 or more.")
    given |= {"afresh": True} if afresh else {}
    workflow = agent.version.definition.get("workflow")
    if given and not has_tables(workflow) and not (given.keys() == {"sample"} and feeds_in(workflow)):
        raise InvalidInput(f"{min(given)} is for table runs, and {agent} has no stage with `each`.")
    if retry and not Errand.objects.filter(within__run=retry, within__run__agent=agent).exclude(error=None).exists():
        raise Conflict(f"{agent} has no run {retry} with failed records.")
    return given
