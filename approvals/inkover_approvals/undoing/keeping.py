"""Putting a rollback's writes on record: ledger entries, statuses, and what follows for other runs' proposals."""

from collections import defaultdict
from functools import cache

from inkover_approvals import rivals
from inkover_approvals.acts import Act
from inkover_approvals.cells import Draft
from inkover_approvals.undoing.plans import Order, Plan
from inkover_approvals.undoing.settling import Settled
from inkover_approvals.writing.steps import Step
from inkover_staging import ledger, sql, statuses
from inkover_staging.models import Proposal, Status


class Keeper:
    def __init__(self, act: Act, order: Order) -> None:
        self.act, self.order = act, order
        self.rival_datasets = cache(lambda table: rivals.datasets_with_open(act, table))

    def keep(self, settled: Settled) -> None:
        act, keys = self.act, defaultdict(list)
        moved: dict[int, None] = {}
        typed, notes = [], []
        for record, planned, step in settled:
            if record.shape and planned.draft.writes:
                act.ledger.add(record.shape, record.key, planned.draft)
                keys[record.table].append(record.key)
                if step and (step.after or planned.relinked):
                    act.ledger.add(record.shape, record.key, _side_effects(planned, step))
            for write, name, _, _, hold, has_moved in planned.lines:
                if has_moved:
                    moved[write.proposal] = None
                    typed += [write.proposal] if abs(write.how) == ledger.CORRECTED else []
                    if not name and write.value:  # A create with a note is one that had to be left behind.
                        notes.append((hold.reason if hold and not self.order.redo else None, write.proposal))
        act.advance(len(moved))
        self._move(list(moved), typed)
        statuses.annotate(["note"], notes)
        for table, its_keys in keys.items():
            rivals.resettle(act, self.rival_datasets(table), its_keys)
        act.happened = act.happened or bool(keys)

    def _move(self, ids: list[int], typed: list[int]) -> None:
        act = self.act
        if not ids:
            return
        if self.order.redo:
            statuses.move(sorted(set(ids).difference(typed)), Status.APPROVED, decision=act.decision)
            statuses.move(typed, Status.CORRECTED, decision=act.decision)
            rivals.supersede_again(act, ids)
            return
        if self.order.undoing:
            act.receipt.reopened += rivals.requeue(act, Proposal.objects.filter(sql.Among("id", ids)))
        else:
            statuses.move(ids, Status.ROLLED_BACK, decision=act.decision)
        if reopened := rivals.reopen(act, ids):
            act.receipt.reopened += reopened
            self.rival_datasets.cache_clear()


def _side_effects(planned: Plan, step: Step) -> Draft:
    """What was written beyond the plan. It is nobody's to roll back: the model's own code will derive it again."""
    draft = Draft(planned.draft.head)
    for name in planned.relinked:
        value, how, _ = draft.marks[name]
        draft.write(name, value, step.values[name], how)
    expected = planned.values if step.op == "restore" else (step.before or {}) | step.values
    for name, text in (step.after or {}).items():
        if text != expected.get(name, text):
            draft.write(name, expected[name], text, ledger.DERIVED)
    return draft
