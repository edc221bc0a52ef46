"""Later runs that read a value which a rollback is about to undo. What they concluded from it stays."""

from collections import Counter, defaultdict
from functools import cache

import orjson

from inkover_approvals.receipts import Reader
from inkover_approvals.undoing.settling import Settled
from inkover_staging import sql
from inkover_staging.models import Changeset, Decision, Reading


class Downstream:
    def __init__(self, changeset: Changeset) -> None:
        first = changeset.entries.order_by("pk").values_list("decision__tick", flat=True).first()
        others = changeset.organization.changesets.filter(rolled_back_at=None).exclude(pk=changeset.pk)
        self.later = {} if first is None else {other.pk: other for other in others.filter(last_read__gte=first)}
        self.tick = cache(lambda decision: Decision.objects.values_list("tick", flat=True).get(pk=decision))
        self.counts: Counter[int] = Counter()

    def add(self, settled: Settled) -> None:
        undone = defaultdict(lambda: defaultdict(list))  # type: ignore[var-annotated]
        for record, planned, _ in settled if self.later else ():
            for write, name, _, _, _, moved in planned.lines:
                if moved and (name or write.value):
                    undone[record.table][record.key].append((name, write))
        for table, records in undone.items():
            readings = Reading.objects.filter(
                sql.Among("changeset", self.later), sql.Among("key", records), table=table
            )
            hits = set()
            for changeset, key, tick, cells in readings.values_list("changeset_id", "key", "tick", "cells").iterator():
                read = orjson.loads(cells)
                for name, write in records[key]:
                    same = not name or (name in read and read[name] == write.value)
                    if same and tick >= self.tick(write.entry.decision):
                        hits.add((changeset, key, name))
            self.counts.update(changeset for changeset, _, _ in hits)

    def readers(self) -> list[Reader]:
        return [Reader(pk, self.later[pk].title, self.later[pk].run_number, n) for pk, n in sorted(self.counts.items())]
