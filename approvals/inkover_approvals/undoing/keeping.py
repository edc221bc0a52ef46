"""Putting a rollback's writes on record: ledger entries, statuses, and what follows for other runs' proposals."""

from collections import Counter, defaultdict
from functools import cache, partial
from itertools import chain

from inkover_approvals import rivals
from inkover_approvals.acts import Act
from inkover_approvals.cells import Draft
from inkover_approvals.undoing.plans import Order, Plan
from inkover_approvals.undoing.settling import Settled
from inkover_approvals.writing.steps import Step
from inkover_staging import ledger, sql, statuses
from inkover_staging.models import Dataset, Proposal, Status, Tally


class Keeper:
    def __init__(self, act: Act, order: Order) -> None:
        self.act, self.order = act, order
        self.rivals = cache(partial(rivals.Rivals, act))
        self.has_beaten = rivals.any_beaten(act)
        # Where one dataset on a table has all of the changeset's values, their tallies are known without asking.
        used = Tally.objects.filter(changeset=order.changeset).values("dataset_number")
        # A column that was renamed is tallied under both of its names.
        on_table = list(Dataset.objects.filter(pk__in=used, table__alterations=[]).values_list("table_id", "id"))
        shared = Counter(table for table, _ in on_table)
        self.sole_dataset = {table: pk for table, pk in on_table if shared[table] == 1 and not order.undoing}

    def keep(self, settled: Settled) -> None:
        act, keys = self.act, defaultdict(list)
        values: dict[tuple[int, str], list[int]] = defaultdict(list)  # Plain approved ones, by dataset and field.
        others: dict[int, bool] = {}  # And whether a person typed each.
        notes = []
        for record, planned, step in settled:
            if record.shape and planned.draft.writes:
                act.ledger.add(record.shape, record.key, planned.draft)
                act.happened = True
                requeued = self.order.undoing and any(name and moved for _, name, _, _, _, moved in planned.lines)
                if not requeued:  # Which sees to its rivals.
                    keys[record.table].append(record.key)
                if step and step.after and step.after != (record.row or {}) | planned.values:
                    act.ledger.add(record.shape, record.key, _side_effects(planned, step))
            dataset = self.sole_dataset.get(record.table)
            for write, name, _, _, hold, moved in planned.lines:
                if moved and dataset and write.how == ledger.APPROVED and not self.order.ticked:
                    values[dataset, name].append(write.proposal)
                elif moved:
                    others[write.proposal] = abs(write.how) == ledger.CORRECTED
                    if not name and write.value:  # A create with a note is one that had to be left behind.
                        notes.append((hold.reason if hold and not self.order.redo else None, write.proposal))
        ids = [*chain.from_iterable(values.values()), *others]
        act.advance(len(ids))
        self._move_values(values)
        self._move_others(others)
        statuses.annotate(["note"], notes)
        self._tell_rivals(ids, keys)

    def _move_values(self, values: dict[tuple[int, str], list[int]]) -> None:
        old, new = (Status.ROLLED_BACK, Status.APPROVED) if self.order.redo else (Status.APPROVED, Status.ROLLED_BACK)
        left = {(self.order.changeset, dataset, name, old.value): len(ids) for (dataset, name), ids in values.items()}
        ids = sorted(chain.from_iterable(values.values()))
        self.act.backlog.append(partial(statuses.move_known, ids, left, new, self.act.decision.pk))

    def _move_others(self, typed: dict[int, bool]) -> None:
        act = self.act
        if self.order.redo:
            statuses.move([pk for pk in typed if not typed[pk]], Status.APPROVED, decision=act.decision)
            statuses.move([pk for pk in typed if typed[pk]], Status.CORRECTED, decision=act.decision)
        elif not self.order.undoing:
            statuses.move(list(typed), Status.ROLLED_BACK, decision=act.decision)
        elif typed:
            act.receipt.reopened += rivals.requeue(act, Proposal.objects.filter(sql.Among("id", typed)))

    def _tell_rivals(self, ids: list[int], keys: dict[int, list[str]]) -> None:
        act = self.act
        if ids and self.order.redo:
            rivals.supersede_again(act, ids)
        elif ids and self.has_beaten:
            act.receipt.reopened += rivals.reopen(act, ids)
        for table, its_keys in keys.items():
            self.rivals(table).resettle(its_keys)


def _side_effects(planned: Plan, step: Step) -> Draft:
    """What was written beyond the plan. It is nobody's to roll back: the model's own code will derive it again."""
    draft = Draft(planned.draft.head)
    expected = planned.values if step.op == "restore" else (step.before or {}) | step.values
    for name, text in (step.after or {}).items():
        if text != expected.get(name, text):
            draft.write(name, expected[name], text, ledger.DERIVED)
    return draft
