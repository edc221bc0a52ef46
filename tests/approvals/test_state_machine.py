"""Random histories, on which the engine must agree with the model in promises.py.

INKOVER_TEST_EXAMPLES=2000 runs a long search.
"""

import os
from itertools import count

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from inkover import api
from inkover_approvals.applying.judging import Terms
from inkover_approvals.cells import Cell
from inkover_approvals.undoing import planner
from inkover_approvals.undoing.plans import Order
from inkover_approvals.verify import verify
from inkover_staging import datasets, ledger
from inkover_staging.errors import ChangesetClosed
from inkover_staging.models import OPEN, Proposal
from tests.approvals.promises import ALIVE, FIELDS, Promises
from tests.shop.models import Gadget, Product
from tests.verbs import person_edits

EXAMPLES = int(os.environ.get("INKOVER_TEST_EXAMPLES", 25))

# Few records and values, so that runs collide and writes end on the same value.
records, names, values = st.sampled_from([0, 0, 1]), st.sampled_from(FIELDS), st.integers(0, 3)
picks, rarely = st.integers(0, 3), st.sampled_from([False, False, False, True])
cells = st.lists(st.tuples(records, names, values), min_size=1, max_size=3)


class Machine(RuleBasedStateMachine):
    def __init__(self, table, dataset, actor):
        super().__init__()
        self.transaction = transaction.atomic()
        self.transaction.__enter__()
        self.table, self.dataset, self.actor = table, datasets.find(dataset, actor=actor).row, actor
        self.records = [table.objects.create(name=name) for name in "ab"]
        self.model, self.runs, self.fresh = Promises(range(2)), [], count(100)

    def teardown(self):
        try:
            assert verify().problems == []
        finally:
            transaction.set_rollback(True)
            self.transaction.__exit__(None, None, None)

    def shown(self):
        return dict(Proposal.objects.values_list("id", "status"))

    def run(self, pick):
        return max(len(self.runs) - 1 - pick, 0)

    def send(self, run, record, name, value):
        change = {"op": "delete"} if name == ALIVE else {"values": {name: value}}
        changes, shown = [change | {"key": self.records[record].pk}], self.shown()
        if run in self.model.closed:
            with pytest.raises(ChangesetClosed):
                api.stage(self.runs[run], self.dataset, changes, actor=self.actor)
            return
        [outcome] = api.stage(self.runs[run], self.dataset, changes, actor=self.actor)
        assert outcome.status == self.model.stage(run, record, name, value, shown)
        if self.model.proposals and not self.model.proposals[-1].id:
            self.model.proposals[-1].id = max(self.shown())

    @rule(cells=cells, delete=rarely, interfere=rarely, then_approve=st.booleans(), replace_answers=st.booleans())
    def start_a_run(self, cells, delete, interfere, then_approve, replace_answers):
        self.runs.append(api.open_changeset(title="Run", actor=self.actor))
        for cell in cells + [(cells[0][0], ALIVE, False)] * delete:
            self.send(self.run(0), *cell)
        if interfere:
            self.write(*cells[0], by_person=False)
        if then_approve:
            self.approve(0, replace_answers)

    @precondition(lambda self: self.runs)
    @rule(pick=picks, record=records, name=names, value=values)
    def stage(self, pick, record, name, value):
        self.send(self.run(pick), record, name, value)

    @precondition(lambda self: self.runs)
    @rule(pick=picks, replace_answers=st.booleans())
    def approve(self, pick, replace_answers):
        self.model.approve(self.run(pick), replace_answers, self.shown())
        api.approve(self.runs[self.run(pick)], actor=self.actor, replace_answers=replace_answers)

    @precondition(lambda self: any(p.name != ALIVE for p in self.model.open()))
    @rule(pick=picks, value=values)
    def correct(self, pick, value):
        waiting = [p for p in self.model.open() if p.name != ALIVE]
        proposal = waiting[pick % len(waiting)]
        self.model.correct(proposal, value, self.shown())
        api.correct(Proposal.objects.get(pk=proposal.id), value, actor=self.actor, apply_stale=True)

    @precondition(lambda self: self.model.open())
    @rule(pick=picks)
    def reject(self, pick):
        proposal = self.model.open()[pick % len(self.model.open())]
        self.model.reject(proposal)
        api.reject(Proposal.objects.filter(pk=proposal.id), actor=self.actor)

    @rule(record=records, name=names, value=values, by_person=st.booleans())
    def write(self, record, name, value, by_person):
        if not self.model.row(record) or value == self.model.value(record, name):
            return
        if by_person:
            person_edits(self.actor, self.records[record], **{name: value})
        else:  # A value of its own: other code that ends on the ledger's value cannot be seen.
            self.table.objects.filter(pk=self.records[record].pk).update(**{name: (value := next(self.fresh))})
        self.model.write(record, name, value, "typed" if by_person else "outside")

    @precondition(lambda self: len(self.runs) > 2 and self.model.row(1))
    @rule()
    def other_code_deletes(self):
        self.table.objects.filter(pk=self.records[1].pk).delete()
        self.model.write(1, ALIVE, False, "outside")

    @precondition(lambda self: self.runs)
    @rule(pick=picks, tick=rarely, then_redo=rarely)
    def rollback(self, pick, tick, then_redo):
        changeset = self.runs[self.run(pick)]
        kept = api.preview_rollback(changeset, actor=self.actor).kept if tick else []
        ticked = [item.proposal for item in kept if item.tickable]
        preview = api.preview_rollback(changeset, actor=self.actor, restore=ticked)
        receipt = api.rollback(changeset, actor=self.actor, restore=ticked)
        assert (receipt.restored, receipt.kept, receipt.blocked) == (preview.restored, preview.kept, preview.blocked)
        self.model.rollback(self.run(pick), ticked)
        if then_redo:
            self.agrees()
            self.redo(pick)

    @precondition(lambda self: self.model.rolled_back)
    @rule(pick=picks)
    def redo(self, pick):
        api.redo(self.runs[self.run(pick)], actor=self.actor)
        self.model.redo(self.run(pick))

    @invariant()
    def agrees(self):
        model, found = self.model, {record.key: record for record in api.read(self.dataset, actor=self.actor)}
        for number, stored in enumerate(self.records):
            record = found.get(stored.pk)
            assert (record and {name: record.live[name] for name in FIELDS}) == model.row(number)
            for name in FIELDS if record else ():
                assert (name in record.answered) == (model.top(number, name).how != "outside")
                assert not (name in record.unconfirmed and model.overrules(number, name))
        statuses = {pk: "open" if status in OPEN else status for pk, status in self.shown().items()}
        assert statuses == {proposal.id: proposal.status for proposal in model.proposals}


def search(actor, table=Product, dataset="products", examples=EXAMPLES, phases=(Phase.generate, Phase.shrink)):
    options = settings(
        max_examples=examples,
        stateful_step_count=30,
        phases=phases,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(len(dataset))(lambda: Machine(table, dataset, actor)), settings=options)


@pytest.mark.parametrize(("table", "dataset"), [(Product, "products"), (Gadget, "gadgets")], ids=["set-based", "save"])
def test_the_engine_keeps_the_promises(editor, table, dataset):
    search(editor, table, dataset)


FAULTS = {
    "a rollback writes over outside writes": (Cell, "meet", lambda self, live, number: None),
    "a rolled-back value comes back": (Cell, "top", lambda self, writes=None: (writes or self.writes)[-2]),
    "a rollback undoes corrections": (planner, "CORRECTED", -1),
    "a stale value is applied": (Terms, "accepts", lambda self, proposal, live: True),
    "answers do not win": (ledger, "overrules", lambda mark, live, changing: False),
    "a second rollback acts again": (Order, "is_due", lambda self, cell, write: True),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_machine_catches_an_engine_that_is_broken_on_purpose(editor, monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])

    with pytest.raises(AssertionError):
        search(editor, examples=300, phases=[Phase.generate])
