from itertools import permutations

import pytest
from django.db import connection
from django.db.models import signals
from django.test.utils import CaptureQueriesContext

from inkover import api
from inkover_approvals.receipts import Receipt
from inkover_approvals.rollback import PreviewOutdated
from inkover_staging.errors import ChangesetClosed, NotAllowed
from inkover_staging.models import Decision, LedgerEntry
from tests.approvals.test_approve import OTHER_WRITES
from tests.shop.models import Article, Category, Product, Review
from tests.verbs import approved, create, delete, live, person_edits, raw_update, staged, statuses, update


def prices(editor, goods, *values):
    return [approved(editor, goods.name, update(goods.lamp, price=v), replace_answers=True) for v in values]


def test_a_rollback_closes_withdraws_and_restores(goods, editor, reviewer):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1), update(goods.desk, price=2))
    api.approve(changeset.proposals.filter(key=goods.lamp.pk), actor=editor)

    receipt = api.rollback(changeset, actor=reviewer)

    assert [(item.key, item.before, item.after) for item in receipt.restored] == [(str(goods.lamp.pk), "1.00", "10.00")]
    assert (live(goods.lamp, "price"), statuses(changeset)) == (10, ["rolled_back", "withdrawn"])
    assert (goods.lamp.history.first().history_user, goods.lamp.history.count()) == (reviewer, 3)
    assert live(goods.lamp, "updated") > goods.lamp.history.all()[1].updated
    assert Receipt.of(receipt.decision) == receipt
    with pytest.raises(ChangesetClosed, match="rolled back"):
        api.stage(changeset, goods.name, [update(goods.lamp, price=3)], actor=editor)


def test_repeating_it_does_nothing(goods, editor):
    [changeset] = prices(editor, goods, 1)
    api.rollback(changeset, actor=editor)
    raw_update(goods.lamp, price=1)
    before = Decision.objects.count(), LedgerEntry.objects.count()

    assert api.rollback(changeset, actor=editor).counts() == {}
    assert (live(goods.lamp, "price"), Decision.objects.count(), LedgerEntry.objects.count()) == (1, *before)


@pytest.mark.parametrize("write", OTHER_WRITES)
def test_a_later_write_is_kept_and_the_rest_of_the_record_returns(goods, editor, reviewer, write):
    changeset = approved(editor, goods.name, update(goods.lamp, price=1, name="Light"))
    OTHER_WRITES[write](goods.model.objects.get(pk=goods.lamp.pk), reviewer)

    [kept] = api.rollback(changeset, actor=editor).kept

    assert (kept.field, kept.before, kept.by) == ("price", "7.00", "reviewer" if write == "person" else "other code")
    assert live(goods.lamp, "price", "name") == (7, "Lamp")


def test_a_later_write_is_kept_even_if_it_ended_on_the_same_value(goods, editor):
    [changeset] = prices(editor, goods, 1)
    person_edits(editor, goods.lamp, price=2)
    person_edits(editor, goods.lamp, price=1)

    assert len(api.rollback(changeset, actor=editor).kept) == 1
    assert live(goods.lamp, "price") == 1


def test_a_correction_is_kept_unless_it_is_ticked(goods, editor, reviewer):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1))
    api.correct(changeset.proposals.get(), 5, actor=reviewer)

    [kept] = api.rollback(changeset, actor=editor).kept
    assert (kept.by, live(goods.lamp, "price"), statuses(changeset)) == ("reviewer", 5, ["corrected"])
    api.rollback(changeset, actor=editor, restore=[kept])
    assert (live(goods.lamp, "price"), statuses(changeset)) == (10, ["rolled_back"])
    api.redo(changeset, actor=editor)
    assert (live(goods.lamp, "price"), statuses(changeset)) == (5, ["corrected"])


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_order_of_rollbacks_does_not_matter(goods, editor, order):
    runs, standing = prices(editor, goods, 1, 2, 3), [10, 1, 2, 3]

    for index in order:
        api.rollback(runs[index], actor=editor)
        standing.remove(index + 1)
        assert live(goods.lamp, "price") == standing[-1]


def test_an_outside_write_between_two_runs_is_what_returns(goods, editor):
    [first] = prices(editor, goods, 1)
    raw_update(goods.lamp, price=7)
    [second] = prices(editor, goods, 2)

    api.rollback(first, actor=editor)
    api.rollback(second, actor=editor)
    assert live(goods.lamp, "price") == 7


@pytest.mark.parametrize("afterwards", [False, True])
def test_a_ticked_item_is_restored_anyway_and_redo_reverses_that(goods, editor, afterwards):
    [changeset] = prices(editor, goods, 1)
    person_edits(editor, goods.lamp, price=7)
    kept = (api.rollback if afterwards else api.preview_rollback)(changeset, actor=editor).kept

    assert len(api.rollback(changeset, actor=editor, restore=kept).restored) == 1
    assert live(goods.lamp, "price") == 10
    api.redo(changeset, actor=editor)
    assert live(goods.lamp, "price") == 7


def test_redo_reapplies_and_requeues_but_keeps_later_work(goods, editor):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1, name="Light"), update(goods.desk, price=2))
    api.approve(changeset.proposals.filter(key=goods.lamp.pk), actor=editor)
    api.rollback(changeset, actor=editor)
    person_edits(editor, goods.lamp, name="Mine")

    assert api.redo(changeset, actor=editor).counts() == {"restored": 1, "kept": 1, "reopened": 1}
    assert live(goods.lamp, "price", "name") == (1, "Mine")
    assert statuses(changeset) == ["approved", "approved", "pending"]
    assert api.redo(changeset, actor=editor).decision is None


def test_a_single_value_rolls_back_alone(goods, editor):
    changeset = approved(editor, goods.name, update(goods.lamp, price=1, name="Light"))

    api.rollback(changeset.proposals.get(field="price"), actor=editor)

    assert (live(goods.lamp, "price", "name"), statuses(changeset)) == ((10, "Light"), ["rolled_back", "approved"])
    assert api.stage(changeset, goods.name, [update(goods.lamp, price=2)], actor=editor)[0].status == "pending"


def test_the_old_value_returns_exactly_whatever_todays_code_thinks_of_it(editor):
    Article.objects.bulk_create([Article(title="?old", slug="odd", code="lower"), Article(title="explode", slug="x")])
    rows = list(Article.objects.values())
    changeset = approved(editor, "articles", *(update(a, title="New", code="up") for a in Article.objects.all()))
    assert set(Article.objects.values_list("slug", "code")) == {("new", "UP")}

    assert api.rollback(changeset, actor=editor).counts() == {"restored": 4}

    assert list(Article.objects.order_by("pk").values()) == rows
    assert {(row.title, row.code) for row in Article.history.all()[:2]} == {("?old", "lower"), ("explode", "")}


def test_what_save_derives_stays_true_to_a_later_edit(editor):
    article = Article.objects.create(title="A", price=10, quantity=2)
    changeset = approved(editor, "articles", update(article, price=20))
    person_edits(editor, article, quantity=3)

    assert api.rollback(changeset, actor=editor).counts() == {"restored": 1}
    assert live(article, "price", "quantity", "total") == (10, 3, 30)
    api.redo(changeset, actor=editor)
    assert live(article, "total") == 60


def test_derived_values_follow_single_rollbacks(editor):
    article = Article.objects.create(title="A", price=10, quantity=2)
    changeset = approved(editor, "articles", update(article, price=20, quantity=3))

    for name, total in (("price", 30), ("quantity", 20)):
        api.rollback(changeset.proposals.get(field=name), actor=editor)
        assert live(article, "total") == total


def test_the_preview_writes_nothing_fires_no_signal_and_is_what_happens(goods, editor, viewer):
    category = Category.objects.create(name="Old")
    changeset = staged(editor, goods.name, update(goods.lamp, price=1, sku="X"), create(name="New"), delete(goods.desk))
    api.stage(changeset, "categories", [delete(category)], actor=editor)
    api.approve(changeset, actor=editor)
    person_edits(editor, goods.lamp, price=7)
    goods.model.objects.create(name="In the way", sku="L")
    fired, every = [], [s for s in vars(signals).values() if isinstance(s, signals.ModelSignal)]

    def listen(sender, **kwargs):
        fired.extend([sender] if sender._meta.app_label == "shop" else [])

    for signal in every:
        signal.connect(listen)
    with CaptureQueriesContext(connection) as queries:
        preview = api.preview_rollback(changeset, actor=viewer)
    for signal in every:
        signal.disconnect(listen)

    assert fired == []
    assert {query["sql"].split()[0] for query in queries} <= {"SELECT", "WITH", "DECLARE"}
    assert preview.counts() == {"restored": 3, "kept": 1, "blocked": 1}
    assert api.rollback(changeset, actor=editor, token=preview.token) == preview


def test_a_rollback_does_what_was_previewed_or_nothing(goods, editor):
    [changeset] = prices(editor, goods, 1)
    preview = api.preview_rollback(changeset, actor=editor)
    person_edits(editor, goods.lamp, price=7)

    with pytest.raises(
        PreviewOutdated, match=r"showed 1 restored, 0 kept and 0 blocked; now .* 0 restored, 1 kept"
    ) as told:
        api.rollback(changeset, actor=editor, token=preview.token)
    assert (told.value.preview.kept[0].by, statuses(changeset)) == ("editor", ["approved"])


def test_a_refused_rollback_has_fired_no_signal_and_left_no_trace(goods, editor):
    changeset = approved(editor, goods.name, update(goods.lamp, price=1), create(name="New"), delete(goods.desk))
    preview, fired = api.preview_rollback(changeset, actor=editor), []
    raw_update(goods.lamp, price=7)
    before = list(goods.model.objects.values()), goods.model.history.count(), LedgerEntry.objects.count()

    def listen(sender, **kwargs):
        fired.append(sender)

    for heard in ([], [signals.pre_delete], [signals.post_save]):
        for signal in heard:
            signal.connect(listen, sender=goods.model)
        with pytest.raises(PreviewOutdated):
            api.rollback(changeset, actor=editor, token=preview.token)
        for signal in heard:
            signal.disconnect(listen, sender=goods.model)

    changeset.refresh_from_db()
    assert (fired, changeset.rolled_back_at, statuses(changeset)) == ([], None, ["approved"] * 3)
    assert (list(goods.model.objects.values()), goods.model.history.count(), LedgerEntry.objects.count()) == before


def test_a_previewed_rollback_is_planned_once_where_no_code_of_the_host_runs(editor, monkeypatch):
    lamp, desk = Product.objects.create(name="Lamp"), Product.objects.create(name="Desk")
    changeset = approved(editor, "products", update(lamp, price=1), create(name="New"), delete(desk))
    preview = api.preview_rollback(changeset, actor=editor)
    monkeypatch.delattr("inkover_approvals.rollback._preview")

    assert api.rollback(changeset, actor=editor, token=preview.token) == preview


def test_a_blocked_value_is_no_success_and_can_be_rolled_back_later(goods, editor):
    changeset = approved(editor, goods.name, update(goods.lamp, sku="X", price=1))
    other = goods.model.objects.create(name="In the way", sku="L")

    [item] = api.rollback(changeset, actor=editor).blocked
    assert (item.field, statuses(changeset)) == ("sku", ["approved", "rolled_back"])
    other.delete()
    assert api.rollback(changeset, actor=editor).counts() == {"restored": 1}
    assert live(goods.lamp, "sku", "price") == ("L", 10)


def test_a_record_that_other_code_deleted_is_blocked(goods, editor):
    [changeset] = prices(editor, goods, 1)
    goods.lamp.delete()

    assert [item.reason for item in api.rollback(changeset, actor=editor).blocked] == ["The record no longer exists."]
    assert goods.model.objects.count() == 1


def test_the_preview_names_later_runs_that_read_what_it_undoes(goods, editor):
    def reader(title, *keys):
        changeset = api.open_changeset(title=title, actor=editor)
        list(api.read(goods.name, actor=editor, changeset=changeset, keys=keys))
        return changeset

    reader("Before", goods.lamp.pk)
    [changeset] = prices(editor, goods, 1)
    after = reader("After", goods.lamp.pk)
    reader("Another record", goods.desk.pk)

    assert api.preview_rollback(changeset, actor=editor).readers == [(after.pk, "After", None, 1)]


def test_undoing_a_decision_puts_its_proposals_back_in_the_queue(goods, editor, reviewer):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1), create(name="New"), delete(goods.desk))
    rival = staged(editor, goods.name, update(goods.lamp, price=1))

    for verb in (api.approve, api.reject, lambda c, actor: api.correct(c.proposals.get(field="price"), 5, actor=actor)):
        decision = verb(changeset, actor=reviewer).decision
        with pytest.raises(NotAllowed):
            api.undo(decision, actor=editor)
        api.undo(decision, actor=reviewer)
        assert statuses(changeset) + statuses(rival) == ["pending"] * 4
        assert sorted(goods.model.objects.values_list("name", "price")) == [("Desk", 50), ("Lamp", 10)]

    api.approve(changeset, actor=reviewer)
    api.rollback(changeset, actor=reviewer)
    assert api.redo(changeset, actor=reviewer).counts() == {"restored": 3}
    assert sorted(goods.model.objects.values_list("name", "price")) == [("Lamp", 1), ("New", 0)]


def test_an_erased_item_rolls_back_as_blocked(editor, admin_user):
    lamp, desk, gone = (Product.objects.create(name=name) for name in ("Private", "Desk", "Gone"))
    review = Review.objects.create(product=gone, text="Private")
    changeset = approved(
        editor, "products", update(lamp, name="Also private"), update(desk, name="Table"), delete(gone)
    )

    with pytest.raises(NotAllowed):
        api.erase("products", lamp.pk, actor=editor)
    api.erase("products", lamp.pk, actor=admin_user)
    api.erase("reviews", review.pk, actor=admin_user)

    stored = [
        *LedgerEntry.objects.values(),
        *changeset.proposals.values(),
        *Receipt.of(changeset.receipt.decision).applied,
    ]
    assert "rivate" not in str(stored)
    receipt = api.rollback(changeset, actor=editor)
    assert (len(receipt.restored), [item.reason for item in receipt.blocked]) == (2, ["Its history was erased."] * 2)
    assert sorted(Product.objects.values_list("name", flat=True)) == ["Also private", "Desk", "Gone"]
    assert not Review.objects.exists()


@pytest.mark.parametrize("way", ["redo", "undo"])
def test_an_erased_proposal_never_returns_to_the_queue(editor, admin_user, way):
    lamp, desk = (Product.objects.create(name="Lamp", sku=sku) for sku in "LD")
    changeset = staged(editor, "products", update(lamp, sku="Private"), update(desk, sku=None))
    receipt = (api.rollback if way == "redo" else api.reject)(changeset, actor=editor)
    api.erase("products", lamp.pk, actor=admin_user)

    getattr(api, way)(changeset if way == "redo" else receipt.decision, actor=editor)
    assert statuses(changeset) == ["withdrawn", "pending"]
