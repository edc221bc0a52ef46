"""A try, in the worker. It is a whole run, except that each staging is taken back as soon as its outcome is known."""

import json
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from inkover_agents.models import StepKind
from inkover_agents.runtime.context import RunContext
from inkover_staging import readings
from inkover_staging.datasets import BoundDataset
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Op, Proposal, Status
from inkover_staging.stager import Outcome
from inkover_staging.words import shorten

# The label of the steps that hold what it would propose.
WOULD_PROPOSE = "Would propose"
MAX_ITEMS = 200
CONTEXT_FIELDS = 3
# Their value holds several, by name.
_WHOLE = (Op.CREATE, Op.ACTION)


@dataclass(frozen=True)
class _Sample(BoundDataset):
    size: int = 0

    def records(self) -> QuerySet[Any]:
        first = list(super().records().order_by("pk").values_list("pk", flat=True)[: self.size])
        return super().records().filter(pk__in=first)


@dataclass
class DryRun(RunContext):
    @property
    def sample(self) -> int:
        return self.run.options["sample"]

    def dataset(self, name: str | None = None) -> BoundDataset:
        """Some stages take their own sample. A tool loop or Python is shown only the start of what it may change."""
        bound = super().dataset(name)
        if bound.name not in self.run.options["try"]["narrowed"]:
            return bound
        return _Sample(bound.row, bound.registration, self.sample)

    def _staging(self, verb: Any, *args: Any, **kwargs: Any) -> Any:
        with bookkeeping(), transaction.atomic():
            with transaction.atomic():
                result = super()._staging(verb, *args, **kwargs)
                proposals = list(Proposal.objects.filter(changeset=self.changeset.pk).order_by("pk")[:MAX_ITEMS])
                transaction.set_rollback(True)
            outcomes = result if isinstance(result, list) else [result]
            if notable := [outcome for outcome in outcomes if outcome.status != "unchanged"]:
                dataset = args[0] if isinstance(args[0], BoundDataset) else None
                items = self._items(dataset, notable, proposals)
                self.log(StepKind.STAGE, WOULD_PROPOSE, {"items": items, "count": len(notable)})
        return result

    def staged_by(self, steps: list[int], keys: list[str] | None = None) -> list[tuple[str, str, str | None]]:
        noted = self.run.steps.filter(label=WOULD_PROPOSE).exclude(data=None).order_by("number")
        items = [item for step in noted for item in step.data["items"] if item.get("step") in steps]
        queued = [item for item in items if (item["op"], item["status"]) == (Op.UPDATE, Status.PENDING)]
        return [(item["key"], item["field"], item["value"]) for item in queued if keys is None or item["key"] in keys]

    def _items(self, dataset: BoundDataset | None, outcomes: list[Outcome], proposals: list[Proposal]) -> list[Any]:
        live = self._live(dataset, {proposal.key for proposal in proposals if proposal.op != Op.CREATE})
        name, changed = dataset.name if dataset else "", {proposal.field for proposal in proposals}
        items: list[dict[str, Any]] = [
            {
                "dataset": name,
                "key": proposal.key,
                "op": proposal.op,
                "field": proposal.field,
                "status": proposal.status,
                "live": live.get(proposal.key, {}).get(proposal.field),
                "value": proposal.value,
                "parts": list(json.loads(proposal.value or "{}").items()) if proposal.op in _WHOLE else [],
                "reason": proposal.reason,
                "step": proposal.step,
                "about": _about(dataset, live.get(proposal.key, {}), changed),
            }
            for proposal in proposals
        ]
        refused = [outcome for outcome in outcomes if outcome.status in ("invalid", "rejected")]
        return items + [{"dataset": name, **outcome._asdict()} for outcome in refused[:MAX_ITEMS]]

    def _live(self, dataset: BoundDataset | None, keys: set[str]) -> dict[str, Any]:
        if dataset is None or not keys:
            return {}
        known = readings.recall(self.changeset.pk, dataset.row.table_id, keys)
        self.mention(dataset.row.table_id, keys - known.keys())
        return dataset.shape.read(keys, dataset.columns, within=dataset.records())


def _about(dataset: BoundDataset | None, row: dict[str, Any], changed: set[str]) -> str:
    """Enough of a record to tell which it is."""
    if dataset is None:
        return ""
    changed = changed | {key.name for key in dataset.shape.key_columns}
    texts = [row.get(name) for name, column in dataset.columns.items() if column.is_text and name not in changed]
    return " · ".join([shorten(text, 80) for text in texts if text][:CONTEXT_FIELDS])
