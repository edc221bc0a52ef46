"""Writing test cases, by hand or from what people decided in review."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from inkover_agents import blueprints, lessons, yaml_io
from inkover_agents.agents import find_agent
from inkover_agents.models import Agent, Case, Run
from inkover_agents.schemas import closed, fault
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import changesets, sql
from inkover_staging.changes import explain
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import Conflict, InvalidInput, LimitReached
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Op, Organization, Proposal, Role, Status
from inkover_staging.words import shorten

MAX_CASES = 500
# What one click makes of a run's review.
FROM_REVIEW = 20

SAVED = EventType("cases.saved", "Saved test cases")
DELETED = EventType("case.deleted", "Deleted a test case")

_OBJECT = {"type": "object"}
_EXPECT = closed(
    {"values": _OBJECT, "not": _OBJECT, "output": {}, "declines": {"const": True}, "unchanged": {"const": True}}
)
SCHEMA = closed(
    {
        "name": {"type": "string", "pattern": r"^[^\n]{1,200}$", "description": "A name is one short line."},
        "input": {"type": "string"},
        "dataset": {"type": "string"},
        "record": _OBJECT,
        "stage": {"type": "string"},
        "results": _OBJECT,
        "expect": _EXPECT | {"minProperties": 1},
    },
    "name",
    "expect",
)


def dataset_for(body: dict[str, Any], blueprint: blueprints.Blueprint) -> BoundDataset:
    """The dataset of a case's record. It need not be named if the agent writes only one."""
    written = [name for name, dataset in blueprint.datasets.items() if dataset.writable]
    name = body.get("dataset", written[0] if len(written) == 1 else None)
    if name not in blueprint.datasets:
        raise InvalidInput(
            f"Say which dataset its record is of. The agent has: {', '.join(blueprint.datasets) or 'none'}."
        )
    return blueprint.datasets[name]


def save_cases(
    agent: Agent | str, cases: Any, *, actor: Actor, organization: Organization | str | None = None
) -> list[Case]:
    """Add these cases. Each replaces the agent's case of the same name."""
    refuse_inside_run("save test cases")
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    if not isinstance(cases := yaml_io.plain(cases), list):
        raise InvalidInput("Test cases come as a list, even if there is only one.")
    blueprint, bodies = blueprints.draw(agent.version.definition, agent.organization), {}
    for number, case in enumerate(cases, 1):
        try:
            _check(case, blueprint)
            if case["name"] in bodies:
                raise InvalidInput("An earlier one has the same name.")
        except InvalidInput as error:
            raise InvalidInput(f"Test case {number} is not valid. {error}") from None
        bodies[case["name"]] = {name: part for name, part in case.items() if name != "name"}
    return _store(agent, [Case(name=name, body=body) for name, body in bodies.items()], actor)


def _check(case: Any, blueprint: blueprints.Blueprint) -> None:
    if message := fault(case, SCHEMA):
        raise InvalidInput(message)
    stages = [stage["name"] for stage in blueprint.definition.workflow or ()]
    if "stage" in case and case["stage"] not in stages:
        raise InvalidInput(f"There is no stage {case['stage']!r}. There are: {', '.join(stages) or 'none'}.")
    expected = [*case["expect"].get("values", {}).items(), *case["expect"].get("not", {}).items()]
    if "record" not in case:
        if expected:
            raise InvalidInput("It expects values, so it needs a record.")
        return
    dataset = dataset_for(case, blueprint)
    for name, value in [*case["record"].items(), *expected]:
        if name not in dataset.columns:
            raise InvalidInput(f"{dataset.name} has no field {name!r}. It has: {', '.join(dataset.columns)}.")
        try:
            dataset.columns[name].parse(value, validate=False)
        except ValidationError as error:
            raise InvalidInput(f"{name}: {explain(error)}") from None


def _store(agent: Agent, cases: list[Case], actor: Actor) -> list[Case]:
    with transaction.atomic():
        changesets.tick(agent.organization_id)
        stored = {case.name: case for case in agent.cases.all()}
        if len(stored.keys() | {case.name for case in cases}) > MAX_CASES:
            raise LimitReached(f"An agent may have {MAX_CASES} test cases. Delete some first.")
        new = [case for case in cases if case.name not in stored or stored[case.name].body != case.body]
        agent.cases.filter(name__in=[case.name for case in new]).delete()
        for case in new:
            vars(case).update(attribution(actor), agent_id=agent.pk)
            case.save()
            stored[case.name] = case
        if new:
            SAVED.record(agent, actor=actor, organization_id=agent.organization_id, cases=[case.pk for case in new])
    return [stored[case.name] for case in cases]


def delete_case(case: Case, *, actor: Actor) -> None:
    refuse_inside_run("delete a test case")
    agent = find_agent(case.agent, actor=actor, role=Role.EDITOR)
    with transaction.atomic():
        DELETED.record(agent, actor=actor, organization_id=agent.organization_id, case=case.pk)
        case.delete()


def cases_from_review(run: Run, *, actor: Actor, proposals: Iterable[int] | None = None) -> list[Case]:
    """One case for each decided record, as the run read it: corrections first, then rejections, then approvals."""
    refuse_inside_run("save test cases")
    agent = find_agent(run.agent, actor=actor, role=Role.EDITOR)
    decided = Proposal.objects.filter(changeset=run.changeset_id, op=Op.UPDATE).exclude(value=None, seen=None)
    decided = decided.filter(status__in=[Status.CORRECTED, Status.REJECTED, Status.APPROVED])
    chosen = decided if proposals is None else decided.filter(sql.Among("id", proposals))
    cases: list[Case] = []
    for dataset in blueprints.draw(agent.version.definition, agent.organization).datasets.values():
        mine = {"dataset": dataset.row.pk, "field__in": dataset.writable}
        if keys := _telling(chosen.filter(**mine), FROM_REVIEW if proposals is None else MAX_CASES):
            cases += _cases(run, dataset, list(decided.filter(sql.Among("key", dataset.owned(keys)), **mine)))
    if not cases:
        raise Conflict("Nothing here has been approved, corrected or rejected, so there is nothing to make a case of.")
    return _store(agent, cases, actor)


def _telling(decided: QuerySet[Proposal], most: int) -> list[str]:
    """The keys of records whose decisions differ from one another."""
    keys: dict[str, None] = {}
    kinds = set()
    for status in (Status.CORRECTED, Status.REJECTED, Status.APPROVED):
        # By key, since the order of staging depends on which model call came back first.
        rows = decided.filter(status=status).order_by("key").values_list("key", "field", "seen", "value", "final")
        for key, *kind in rows[:2000]:
            if len(keys) < most and (status, *kind) not in kinds:
                kinds.add((status, *kind))
                keys[key] = None
    return list(keys)


def _cases(run: Run, dataset: BoundDataset, proposals: list[Proposal]) -> Iterator[Case]:
    expected: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for proposal in proposals:
        part = "not" if proposal.status == Status.REJECTED else "values"
        value = dataset.columns[proposal.field].to_json(lessons.decided_value(proposal))
        expected[proposal.key][part][proposal.field] = value
    for key, record in lessons.as_read(dataset, run.changeset_id, proposals).items():
        body = {"input": run.input} if run.input else {}
        body |= {"dataset": dataset.name, "record": record, "expect": dict(expected[key])}  # type: ignore[dict-item]
        yield Case(name=shorten(f"{dataset.name} {key}", 200), body=body, table_id=dataset.row.table_id, key=key)
