"""Trying a draft on a few records: what it would propose, and what the whole table would cost."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import Max

from inkover_agents import blueprints, runs
from inkover_agents.drafts import verbs
from inkover_agents.drafts.dry_run import MAX_ITEMS, WOULD_PROPOSE
from inkover_agents.drafts.problems import problems_of
from inkover_agents.drafts.saving import HasProblems
from inkover_agents.models import Agent, Draft, Run, RunStatus
from inkover_agents.tables import progress
from inkover_agents.tables.progress import Estimate
from inkover_agents.text import as_text
from inkover_audit.log import Actor, attribution
from inkover_staging import changesets
from inkover_staging.errors import InvalidInput
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Status

RECORDS, MAX_RECORDS = 20, 100


def try_draft(draft: Draft | int, *, actor: Actor, records: int = RECORDS, input: str = "") -> Run:
    """Queue a run of the draft that leaves no proposal, mark or note. It counts against the budget like any other.

    It takes the place of the draft's last try, which is stopped if it is still going.
    """
    refuse_inside_run("try a draft")
    if type(records) is not int or not 1 <= records <= MAX_RECORDS:
        raise InvalidInput(f"A try takes from 1 to {MAX_RECORDS} records.")
    organization = verbs.find_draft(draft, actor=actor).organization
    with transaction.atomic():
        changesets.tick(organization.pk)
        with verbs.held(draft, actor) as draft:
            if problems := problems_of(draft):
                raise HasProblems(problems)
            if draft.trial and draft.trial.active:
                runs.stop_run(draft.trial, actor=actor)
            stand_in = Agent.with_stand_ins.get_or_create(organization=organization, name=Agent.STAND_IN)[0]
            number = (stand_in.versions.aggregate(last=Max("number"))["last"] or 0) + 1
            version = stand_in.versions.create(number=number, written=draft.definition, **attribution(actor))
            input = runs.check_input(input) or (draft.schedule or {}).get("input", "")
            options = {"sample": records, "afresh": True, "try": _options(draft)}
            run = draft.trial = runs.launch(stand_in, version, input, options, actor=actor, wait=False)
    return run


def _options(draft: Draft) -> dict[str, Any]:
    blueprint = blueprints.draw(draft.definition, draft.organization)
    written = [dataset for dataset in blueprint.datasets.values() if dataset.writable]
    samples = any({"each", "feed", "extract"} & stage.keys() for stage in blueprint.definition.workflow or ())
    narrowed = {} if samples else {one.name: one.records().count() for one in written}
    return {"agent": draft.agent_id, "narrowed": narrowed}


@dataclass
class Trial:
    run: Run
    outdated: bool  # The draft has changed since.

    @cached_property
    def stages(self) -> list[progress.Progress]:
        return progress.of(self.run)

    @cached_property
    def plans(self) -> list[dict[str, Any]]:
        """Which documents each stage that extracts has taken."""
        return [step.data for step in self.run.steps.filter(key__endswith="/plan") if "documents" in (step.data or ())]

    @property
    def unit(self) -> str:
        return "document" if self.plans and not self.stages else "record"

    @cached_property
    def _noted(self) -> list[dict[str, Any]]:
        steps = self.run.steps.filter(label=WOULD_PROPOSE).exclude(data=None).order_by("number")
        return [step.data for step in steps[:MAX_ITEMS]]

    @cached_property
    def items(self) -> list[dict[str, Any]]:
        """Each has a `status` and a `reason`; a proposal also has `live` and `value`. A cell's newest value counts."""
        found = [item for step in self._noted for item in step["items"]]
        cells = {(i["dataset"], i["key"], i["field"]) if i["dataset"] else n: i for n, i in enumerate(found)}
        return sorted(cells.values(), key=lambda item: (item["dataset"], len(item["key"]), item["key"]))[:MAX_ITEMS]

    @property
    def cut_short(self) -> bool:
        return len(self.items) == MAX_ITEMS

    @property
    def proposed(self) -> int:
        return sum(item["status"] == Status.PENDING for item in self.items)

    @property
    def answer(self) -> str:
        """What a table stage returns is only its counts."""
        return "" if self.stages or self.plans or self.run.output is None else as_text(self.run.output)

    @property
    def failures(self) -> list[tuple[str, str | None]]:
        output = self.run.output if self.plans and isinstance(self.run.output, dict) else {}
        unread = [(problem["file"], problem["note"]) for problem in output.get("problems", ())]
        return [*progress.failures(self.run).values_list("key", "error")[:MAX_RECORDS], *unread]

    @property
    def records(self) -> int:
        """How many it was given."""
        narrowed = self.run.options["try"]["narrowed"].values()
        sampled = sum(min(size, self.run.options["sample"]) for size in narrowed)
        return (
            sum(stage.records for stage in self.stages) + sampled + sum(len(plan["documents"]) for plan in self.plans)
        )

    @property
    def used(self) -> Estimate:
        run = self.run
        seconds = (run.finished_at - run.started_at).total_seconds() if run.finished_at and run.started_at else 0
        return Estimate(self.records, seconds, run.tokens, run.cost)

    @property
    def whole(self) -> Estimate | None:
        """What a run over every record would take."""
        if self.run.status != RunStatus.SUCCEEDED or not (used := self.used).records:
            return None
        documents = sum(len(plan["documents"]) + plan["left"] for plan in self.plans)
        if size := sum(self.run.options["try"]["narrowed"].values()) or (0 if self.stages else documents):
            times = size / used.records
            return Estimate(size, used.seconds * times, round(used.tokens * times), used.cost and used.cost * times)
        parts = [used, *(stage.rest for stage in self.stages if stage.rest)]
        cost = None if used.cost is None else sum(part.cost or 0 for part in parts)
        records, seconds, tokens = (sum(getattr(part, n) for part in parts) for n in ("records", "seconds", "tokens"))
        return Estimate(records, seconds, tokens, cost)


def trial_of(draft: Draft) -> Trial | None:
    run = Run.objects.select_related("version").filter(pk=draft.trial_id or 0).first()
    return Trial(run, run.version.definition != draft.definition) if run else None
