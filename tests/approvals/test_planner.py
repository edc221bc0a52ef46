"""The rollback planner, with no database."""

from inkover_approvals.cells import Draft, Entry
from inkover_approvals.undoing.planner import plan
from inkover_approvals.undoing.plans import Order
from inkover_staging.ledger import APPROVED, CORRECTED, EDITED, NO_HEAD


class Price:
    """One cell, with its ledger in a list."""

    def __init__(self):
        self.live, self.entries, self.head = "original", [], NO_HEAD

    def enter(self, draft, changeset=None):
        self.entries.append(Entry(draft.number, changeset, draft.number, None, draft.writes))
        self.head = draft.head

    def write(self, value, run=None, how=APPROVED):
        draft = Draft(self.head)
        draft.write("price", self.live, value, how, proposal=run or 0)
        self.live = value
        self.enter(draft, run)
        return self

    def roll_back(self, run, **options):
        planned = plan(self.entries, self.head, {"price": self.live}, {"price": None}, Order(run, **options), {})
        if planned.draft.writes:
            self.enter(planned.draft)
        self.live = planned.values.get("price", self.live)
        return self.live, [hold.outcome if hold else "restored" for *_, hold, _ in planned.lines]


def test_the_last_write_is_restored():
    assert Price().write("a", run=1).roll_back(1) == ("original", ["restored"])


def test_a_later_write_is_kept_and_the_rolled_back_value_never_returns():
    price = Price().write("a", run=1).write("b", run=2)

    assert price.roll_back(1) == ("b", ["kept"])
    assert price.roll_back(2) == ("original", ["restored"])


def test_it_goes_by_who_wrote_last_not_by_the_value():
    assert Price().write("a", run=1).write("a", how=EDITED).roll_back(1) == ("a", ["kept"])


def test_a_value_that_the_ledger_cannot_explain_is_kept():
    price = Price().write("a", run=1)
    price.live = "outside"

    assert price.roll_back(1) == ("outside", ["kept"])


def test_a_correction_goes_only_when_ticked():
    price = Price().write("typed", run=1, how=CORRECTED)

    assert price.roll_back(1) == ("typed", ["kept"])
    assert price.roll_back(1, ticked={1}) == ("original", ["restored"])


def test_a_write_that_is_redone_under_a_later_one_is_there_when_that_goes():
    price = Price().write("a", run=1)
    price.roll_back(1)
    price.write("b", run=2)

    assert price.roll_back(1, redo=True) == ("b", ["kept"])
    assert price.roll_back(2) == ("a", ["restored"])
