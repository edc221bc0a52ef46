"""Real connections at the same time. After each test, `verify` must pass."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.db.models.signals import post_save

from inkover import api
from inkover_approvals.verify import verify
from inkover_staging.errors import ChangesetClosed
from inkover_staging.models import LedgerEntry
from tests import needs
from tests.shop.models import Gadget, Product, Review
from tests.verbs import approved, delete, in_request, live, person_edits, staged, statuses, update

pytestmark = pytest.mark.usefixtures("transactional_db")


def together(*actions):
    """Run each in a thread with a connection of its own, from one starting gun. Any error is raised."""
    gun = threading.Barrier(len(actions))

    def run(action):
        try:
            gun.wait()
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result(120) for future in [pool.submit(run, action) for action in actions]]


@pytest.fixture
def many(goods, editor):
    goods.records = goods.model.objects.bulk_create(goods.model(name="Old") for _ in range(60))
    goods.changeset = staged(editor, goods.name, *(update(record, name="Run", price=1) for record in goods.records))
    goods.names = lambda: list(goods.model.objects.filter(sku=None).order_by("pk").values_list("name", flat=True))
    return goods


def test_two_approvers_apply_each_value_once(many, editor, reviewer):
    receipts = together(*(lambda actor=actor: api.approve(many.changeset, actor=actor) for actor in (editor, reviewer)))

    assert sorted(len(receipt.applied) for receipt in receipts) == [0, 120]
    assert (many.model.history.filter(name="Run").count(), LedgerEntry.objects.count()) == (60, 60)


def test_two_approvers_of_rival_runs_leave_one_winner(many, editor, reviewer):
    rival = staged(editor, many.name, *(update(record, name="Rival", price=2) for record in reversed(many.records)))

    together(lambda: api.approve(many.changeset, actor=editor), lambda: api.approve(rival, actor=reviewer))

    assert set(many.names()) in ({"Run"}, {"Rival"})
    assert {*statuses(many.changeset), *statuses(rival)} == {"approved", "superseded"}


def test_approve_against_rollback_ends_rolled_back(many, editor, reviewer):
    together(lambda: api.approve(many.changeset, actor=editor), lambda: api.rollback(many.changeset, actor=reviewer))

    assert set(many.names()) == {"Old"}
    assert set(statuses(many.changeset)) in ({"withdrawn"}, {"rolled_back"})


@pytest.mark.parametrize("verb", [api.approve, api.rollback])
def test_no_edit_by_a_person_is_lost_to_a_decision(many, editor, reviewer, verb):
    if verb is api.rollback:
        api.approve(many.changeset, actor=editor)

    def edit_all():
        for record in random.Random(1).sample(many.records, 60):
            record.name = "Mine"
            in_request(reviewer, lambda record=record: record.save(update_fields=["name"]))

    together(edit_all, lambda: (time.sleep(0.1), verb(many.changeset, actor=editor)))

    assert set(many.names()) == {"Mine"}
    api.rollback(many.changeset, actor=editor)
    assert (set(many.names()), many.model.objects.filter(price=1).count(), verify().outside) == ({"Mine"}, 0, 0)


@pytest.mark.parametrize("verb", [api.approve, api.rollback])
def test_a_hosts_transaction_that_locks_in_the_other_order_meets_no_deadlock(many, editor, reviewer, verb):
    needs.postgres()
    if verb is api.rollback:
        api.approve(many.changeset, actor=editor)
    holding = threading.Event()

    @transaction.atomic
    def host():
        person_edits(reviewer, many.records[-1], name="Mine")
        holding.set()
        time.sleep(0.5)  # The decision now holds the first record, and waits for the last.
        person_edits(reviewer, many.records[0], name="Mine")

    _, receipt = together(host, lambda: holding.wait(60) and verb(many.changeset, actor=editor))

    assert (many.names().count("Mine"), len(receipt.stale) + len(receipt.kept)) == (2, 2)


def test_a_persons_edit_does_not_wait_for_a_decision_about_other_records(editor, reviewer):
    needs.postgres()
    lamp, gadget = Product.objects.create(name="Lamp"), Gadget.objects.create(name="Gadget")
    changeset, deciding, edited = (
        staged(editor, "gadgets", update(gadget, price=1)),
        threading.Event(),
        threading.Event(),
    )
    waiting = staged(editor, "products", update(lamp, name="Run"))

    def stall(**kwargs):
        deciding.set()
        assert edited.wait(30)

    post_save.connect(stall, Gadget)
    try:
        receipt, _ = together(
            lambda: api.approve(changeset, actor=editor),
            lambda: (deciding.wait(30), person_edits(reviewer, lamp, name="Mine"), edited.set()),
        )
    finally:
        post_save.disconnect(stall, Gadget)

    assert len(receipt.applied) == 1
    assert next(api.read("products", actor=editor)).values["name"] == "Mine"
    assert (len(api.approve(waiting, actor=editor).stale), live(lamp, "name")) == (1, "Mine")


def test_a_child_that_is_added_during_a_delete_is_not_lost(editor):
    needs.postgres()
    lamp, added = Product.objects.create(name="Lamp"), threading.Event()
    changeset = staged(editor, "products", delete(lamp))

    @transaction.atomic
    def add_child():
        Review.objects.create(product=lamp, text="Mine")
        connection.check_constraints()  # Takes the lock on its parent now, and not at commit.
        added.set()
        time.sleep(0.3)

    _, receipt = together(add_child, lambda: added.wait(30) and api.approve(changeset, actor=editor))

    assert (len(receipt.stale), Review.objects.count()) == (1, 1)


def test_a_run_that_is_staging_stops_at_its_rollback_and_leaves_nothing(many, editor, reviewer):
    changeset, started = approved(editor, many.name, update(many.lamp, price=1)), threading.Event()

    def keep_staging():
        with pytest.raises(ChangesetClosed):
            for number in range(100_000):
                api.stage(changeset, many.name, [update(many.records[number % 60], stock=number + 1)], actor=editor)
                started.set()
                time.sleep(0.005)

    together(
        keep_staging,
        lambda: started.wait(30) and api.rollback(type(changeset).objects.get(pk=changeset.pk), actor=reviewer),
    )

    assert set(statuses(changeset)) <= {"rolled_back", "withdrawn", "superseded"}
    assert live(many.lamp, "price") == 10
