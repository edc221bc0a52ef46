"""A test run: an agent's cases on one version, beside another. It has a run's log, limits and stop switches."""

from collections import Counter
from dataclasses import fields, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from inkover_agents import blueprints, budgets
from inkover_agents.cases import gate, rehearsal, reports, verbs
from inkover_agents.endings import Declined, Failed, Stopped
from inkover_agents.models import AgentVersion, Case, CaseResult, Run, StepKind, Verdict
from inkover_agents.models.fields import MICRO
from inkover_agents.runtime.context import RunContext
from inkover_agents.text import as_text, storable
from inkover_agents.tools import mcp
from inkover_agents.workflows.runner import perform, run_stage
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.words import shorten

Judgement = tuple[Verdict, str]


def run_cases(context: RunContext) -> dict[str, Any]:
    run, options = context.run, context.run.options["test"]
    cases = list(Case.objects.filter(agent=run.agent_id).order_by("pk"))
    _note_sources(context, cases)
    verdicts = _try_all(context, run.version, cases)
    if options.get("against"):
        # To judge a new version, it is enough to know how the old one does where the new one fails.
        open_cases = [case for case in cases if not options.get("gate") or verdicts[case.pk] != Verdict.PASSED]
        if open_cases:
            _try_other(context, AgentVersion.objects.get(pk=options["against"]), open_cases)
    report = reports.report(run)
    if options.get("gate") and not report.regressions:
        gate.pass_gate(run)
    return {**Counter(map(str, verdicts.values())), "regressions": len(report.regressions)}


def _note_sources(context: RunContext, cases: list[Case]) -> None:
    with transaction.atomic():
        for case in cases:
            if case.table_id and case.key is not None:
                context.mention(case.table_id, [case.key])


def _try_other(context: RunContext, version: AgentVersion, cases: list[Case]) -> None:
    try:
        blueprint = blueprints.draw(version.definition, context.run.organization)
        budgets.check_models(blueprint, context.run.organization, context.settings)
        other = replace(context, blueprint=blueprint)
        with mcp.connected(other):
            _try_all(other, version, cases)
    except InkoverError as error:
        for case in cases:
            _keep(context, case, version, (Verdict.ERROR, str(error)))


def _try_all(context: RunContext, version: AgentVersion, cases: list[Case]) -> dict[int, str]:
    verdicts = dict(context.run.case_results.filter(version=version).values_list("case", "verdict"))
    for number, case in enumerate(cases, 1):
        if case.pk not in verdicts:
            key, label = f"case {case.pk}.{version.number}", f"Case {number} of {len(cases)}, version {version.number}"
            context.log(StepKind.STAGE, label, {"case": case.name}, key=key)
            judgement = _try(context.below(key), case)
            _keep(context, case, version, judgement)
            verdicts[case.pk] = judgement[0]
    return verdicts


def _keep(context: RunContext, case: Case, version: AgentVersion, judgement: Judgement) -> None:
    with transaction.atomic():
        if Case.objects.select_for_update().filter(pk=case.pk).first():
            result = {"verdict": judgement[0], "detail": shorten(storable(judgement[1]), 2000)}
            CaseResult.objects.get_or_create(run=context.run, case=case, version=version, defaults=result)


def _try(context: RunContext, case: Case) -> Judgement:
    expect = case.body["expect"]
    try:
        dataset = verbs.dataset_for(case.body, context.blueprint) if "record" in case.body else None
        script = rehearsal.script_for(case.body, dataset, context.blueprint)
        output = _perform(_rehearsal(context, script), case.body)
    except Declined as declined:
        return (Verdict.PASSED, "") if expect.get("declines") else (Verdict.FAILED, f"It declined: {declined}")
    except (Failed, Stopped, InkoverError) as error:
        context.check()  # If it is the whole run that has to end, this ends it.
        return Verdict.ERROR, str(error)
    faults = [script.failure] if script.failure else _faults(expect, script, dataset, output)
    return Verdict.FAILED if faults else Verdict.PASSED, " ".join(faults)


def _rehearsal(context: RunContext, script: rehearsal.Script) -> rehearsal.Rehearsal:
    """Each case may use what one run may. Only the time limit is for all of them together."""
    calls, tokens, micros = Run.objects.values_list("model_calls", "tokens", "micros").get(pk=context.run.pk)
    own = context.definition.limits
    cost = None if own.cost is None else own.cost + (micros or 0) / MICRO
    limits = replace(context.limits, steps=own.steps + calls, tokens=own.tokens + tokens, cost=cost)
    parts = {part.name: getattr(context, part.name) for part in fields(RunContext)}
    return replace(rehearsal.Rehearsal(**parts), limits=limits, blueprint=context.blueprint.forgetful(), script=script)


def _perform(context: rehearsal.Rehearsal, body: dict[str, Any]) -> Any:
    if "stage" not in body:
        return perform(context)
    for stage in context.definition.workflow or ():
        if stage["name"] == body["stage"]:
            return run_stage(context, stage, body.get("results", {}))
    raise InvalidInput(f"This version has no stage {body['stage']!r}.")


def _faults(expect: dict[str, Any], script: rehearsal.Script, dataset: BoundDataset | None, output: Any) -> list[str]:
    faults = ["It did not decline."] if expect.get("declines") else []
    after = script.row | script.values
    if expect.get("unchanged") and (after != script.row or script.others):
        changed = [name for name in after if after[name] != script.row[name]]
        faults.append(f"It changed {', '.join(changed) or 'something'}, and should have left all alone.")
    for part, wanted in (("values", True), ("not", False)):
        for name, value in expect.get(part, {}).items():
            if _is(dataset, name, after, value) != wanted:
                should = f"and should be {as_text([value])[1:-1]}" if wanted else "which it must not be"
                faults.append(f"{name} is {as_text([after.get(name)])[1:-1]}, {should}.")
    if "output" in expect and not _holds(output, expect["output"]):
        faults.append(f"Its answer is {shorten(as_text(output), 300)}, and should hold {as_text(expect['output'])}.")
    return faults


def _is(dataset: BoundDataset | None, name: str, row: dict[str, Any], value: Any) -> bool:
    try:
        return dataset is not None and row[name] == dataset.columns[name].parse(value, validate=False)
    except (KeyError, ValidationError):
        return False


def _holds(found: Any, wanted: Any) -> bool:
    """An object may have more keys than are wanted, and a text more words."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(name in found and _equal(found[name], wanted[name]) for name in wanted)
    return wanted in found if isinstance(wanted, str) and isinstance(found, str) else found == wanted


def _equal(found: Any, wanted: Any) -> bool:
    return _holds(found, wanted) if isinstance(wanted, dict) else found == wanted
