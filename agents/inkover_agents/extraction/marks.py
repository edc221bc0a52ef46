"""Which documents a stage has yet to read. It uses the marks of table runs, under keys of its own."""

from collections.abc import Iterator
from typing import Any

import orjson
from django.db.models import Sum

from inkover_agents.extraction import schema
from inkover_agents.models import Mark
from inkover_agents.runtime.context import RunContext
from inkover_agents.tables import marks
from inkover_agents.tables.job import fingerprint
from inkover_staging import sql
from inkover_staging.changes import Change
from inkover_staging.duplicates import Twins
from inkover_staging.models import Document, Proposal, Tally

BATCH = 500


class Marks:
    def __init__(self, context: RunContext, stage: dict[str, Any]) -> None:
        self.context, self.stage, self.dataset = context, stage, context.dataset(stage["extract"])
        shaping = [stage.get(name) for name in schema.PARTS]
        model = context.client().connection.model
        self.recipe = fingerprint([context.definition.instructions, context.input, model, shaping])
        self.mine = {"agent_id": context.run.agent_id, "stage": stage["name"], "table_id": self.dataset.row.table_id}

    def due(self, documents: list[Document]) -> Iterator[Document]:
        """Those that have no mark, or one that no longer counts, and that have not become a record yet."""
        for batch in sql.batched(documents, BATCH):
            done = set() if self.context.run.options.get("afresh") else self._done(batch)
            batch = [document for document in batch if _key(document) not in done]
            if schema.creates(self.stage):
                sources = [Change("create", source=document.digest) for document in batch]
                twins = Twins(self.context.changeset, self.dataset, sources)
                batch = [document for document in batch if not twins.refusal("", {}, document.digest)]
            yield from batch

    def _done(self, documents: list[Document]) -> set[str]:
        found = Mark.objects.filter(sql.Among("key", map(_key, documents)), changeset__rolled_back_at=None, **self.mine)
        stored = found.values_list("key", "changeset", "state")
        rows: list[Any] = [(key, changeset, *orjson.loads(state)) for key, changeset, state in stored]
        undone = Proposal.objects.filter(
            sql.Among("changeset_id", {row[1] for row in rows}),
            sql.Among("key", [row[3] for row in rows]),
            table=self.dataset.row.table_id,
            status__in=marks.TAKEN_BACK,
        )
        cleared, now = set(undone.values_list("changeset", "key")), self._taken_back()
        return {
            key
            for key, changeset, recipe, record, then in rows
            if recipe == self.recipe and (changeset, record) not in cleared and then in (None, now)
        }

    def _taken_back(self) -> int:
        tallies = Tally.objects.filter(status__in=marks.TAKEN_BACK, dataset_number=self.dataset.row.pk)
        return tallies.aggregate(total=Sum("count", default=0))["total"]

    def save(self, document: Document, record: str, *, leans_on_others: bool) -> None:
        """A document that added nothing to what others had staged is read again after any rollback in its dataset."""
        state = sql.dumps([self.recipe, record, self._taken_back() if leans_on_others else None])
        values = {"changeset": self.context.changeset, "state": state}
        Mark.objects.update_or_create(key=_key(document), defaults=values, **self.mine)


def _key(document: Document) -> str:
    return f"document:{document.pk}"
