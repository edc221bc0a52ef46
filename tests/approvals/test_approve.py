from decimal import Decimal

import pytest

from inkover import api
from inkover_approvals.writing.paths import is_plain
from inkover_audit.models import Event
from inkover_staging import changesets, fence
from inkover_staging.errors import Conflict, InvalidInput, NotAllowed, NotFound
from inkover_staging.models import Dataset
from inkover_staging.shapes import shape_of
from tests.shop.models import Account, Article, Category, Gadget, LiveProduct, Product, Restaurant, Tag
from tests.verbs import approved, live, person_edits, raw_update, staged, statuses, update


def test_inkover_picks_the_way_to_write():
    assert [is_plain(shape_of(m)) for m in (Product, Category, Gadget, Article, Restaurant)] == [True] * 2 + [False] * 3


def test_approving_writes_the_values_and_says_who(goods, editor, reviewer):
    tag = Tag.objects.create(name="new")
    changeset = staged(editor, goods.name, update(goods.lamp, price="9.90", name="Light", tags=[tag.pk]))

    receipt = api.approve(changeset, actor=reviewer)

    assert live(goods.lamp, "price", "name", "tags") == (Decimal("9.90"), "Light", tag.pk)
    assert statuses(changeset) == ["approved"] * 3
    assert {(item.field, item.before, item.after) for item in receipt.applied} >= {("price", "10.00", "9.90")}
    event = Event.objects.get(name="proposals.approved")
    assert (event.actor_name, event.data["applied"]) == ("reviewer", 3)


def test_both_ways_stamp_the_record_and_write_the_same_history_row(goods, editor, reviewer):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1), title="Spring prices")
    api.approve(changeset, actor=reviewer)

    row = goods.lamp.history.first()
    assert (row.history_type, row.history_user, row.price, row.name) == ("~", reviewer, 1, "Lamp")
    assert row.history_change_reason == f"Inkover: approve, changeset {changeset.pk}: Spring prices"
    assert row.updated == live(goods.lamp, "updated") > goods.lamp.updated
    assert (goods.lamp.history.count(), goods.desk.history.count()) == (2, 1)


def test_approving_twice_does_nothing(goods, editor):
    changeset = approved(editor, goods.name, update(goods.lamp, price=1))

    assert api.approve(changeset, actor=editor).decision is None
    assert (
        api.approve(changeset.proposals.all(), actor=editor).skipped[0].reason == "It was already approved by editor."
    )
    assert goods.lamp.history.count() == 2


def test_a_correction_is_written_in_the_proposals_place(goods, editor, reviewer):
    proposal = staged(editor, goods.name, update(goods.lamp, price=1)).proposals.get()

    api.correct(proposal, "9.50", actor=reviewer)

    proposal.refresh_from_db()
    assert (proposal.status, proposal.value, proposal.final) == ("corrected", "1.00", "9.50")
    assert live(goods.lamp, "price") == Decimal("9.50")
    with pytest.raises(Conflict, match="already corrected by reviewer"):
        api.correct(proposal, "2", actor=editor)


def test_correcting_to_the_live_value_is_an_answer_without_a_history_row(goods, editor):
    api.correct(staged(editor, goods.name, update(goods.lamp, price=1)).proposals.get(), 10, actor=editor)

    assert goods.lamp.history.count() == 1
    assert statuses(staged(editor, goods.name, update(goods.lamp, price=2))) == ["overruled"]


@pytest.mark.parametrize(("values", "typed"), [({"price": 1}, "-3"), ({"price": 1}, "x"), ({"name": "A"}, None)])
def test_a_wrong_correction_changes_nothing(goods, editor, values, typed):
    changeset = staged(editor, goods.name, update(goods.lamp, **values))

    with pytest.raises(InvalidInput, match=next(iter(values))):
        api.correct(changeset.proposals.get(), typed, actor=editor)
    assert statuses(changeset) == ["pending"]


def test_a_rejected_value_is_not_queued_again_and_later_runs_get_the_reason(goods, editor):
    first, same, other = (staged(editor, goods.name, update(goods.lamp, price=price)) for price in (1, 1, 2))

    assert api.reject(first, reason="Too cheap", actor=editor).rejected == 1

    assert (statuses(first), statuses(same), statuses(other)) == (["rejected"], ["superseded"], ["pending"])
    again = staged(editor, goods.name, update(goods.lamp, price="1.0"))
    assert (again.outcomes[0].status, statuses(again)) == ("rejected", [])
    assert "Too cheap" in again.outcomes[0].reason
    assert live(goods.lamp, "price") == 10


def by_save(record, person):
    record.price = 7
    record.save()


OTHER_WRITES = {
    "save": by_save,
    "update": lambda record, person: type(record).objects.filter(pk=record.pk).update(price=7),
    "sql": lambda record, person: raw_update(record, price=7),
    "person": lambda record, person: person_edits(person, record, price=7),
}


@pytest.mark.parametrize("write", OTHER_WRITES)
def test_a_value_that_changed_since_staging_turns_stale_and_its_record_waits(goods, editor, write):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1, name="Light"), update(goods.desk, price=2))
    OTHER_WRITES[write](goods.lamp, editor)

    for _ in range(2):
        receipt = api.approve(changeset, actor=editor)

    assert statuses(changeset) == ["stale", "pending", "approved"]
    assert (len(receipt.stale), len(receipt.waiting)) == (1, 1)
    assert changeset.proposals.values_list("seen", "found", "value").get(status="stale") == ("10.00", "7.00", "1.00")
    assert len(api.approve(changeset.proposals.filter(status="pending"), actor=editor).waiting) == 1
    assert live(goods.lamp, "price", "name") == (7, "Lamp")

    api.approve(changeset, actor=editor, apply_stale=True, replace_answers=True)
    assert live(goods.lamp, "price", "name") == (1, "Light")
    api.rollback(changeset, actor=editor)
    assert live(goods.lamp, "price", "name") == (7, "Lamp")


def test_applying_knowingly_covers_only_the_value_that_was_shown(goods, editor, organization):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1))
    raw_update(goods.lamp, price=7)
    api.approve(changeset, actor=editor)
    token = changesets.current_token(organization.pk)
    raw_update(goods.lamp, price=8)

    for _ in range(2):  # The second time, the proposal itself has the new value, but this listing did not.
        assert len(api.approve(changeset, actor=editor, token=token, apply_stale=True).stale) == 1
    token = changesets.current_token(organization.pk)
    assert len(api.approve(changeset, actor=editor, token=token, apply_stale=True).applied) == 1


def test_a_correction_over_a_changed_value_has_to_be_made_knowingly(goods, editor):
    proposal = staged(editor, goods.name, update(goods.lamp, price=1)).proposals.get()
    raw_update(goods.lamp, price=7)

    assert (len(api.correct(proposal, 3, actor=editor).stale), live(goods.lamp, "price")) == (1, 7)
    assert (len(api.correct(proposal, 3, actor=editor).applied), live(goods.lamp, "price")) == (1, 3)


def test_a_stamp_or_another_field_is_no_conflict(goods, editor):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1))
    person_edits(editor, goods.lamp, name="Light")

    assert len(api.approve(changeset, actor=editor).applied) == 1


def test_approve_all_leaves_out_what_came_after_the_listing(goods, editor, organization):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1))
    token = changesets.current_token(organization.pk)
    api.stage(changeset, goods.name, [update(goods.desk, price=2)], actor=editor)
    unseen = staged(editor, goods.name, update(goods.lamp, price=3))

    api.approve(changeset, actor=editor, token=token)

    assert (statuses(changeset), statuses(unseen)) == (["approved", "pending"], ["overruled"])
    assert api.reject(changeset, actor=editor, token=token).rejected == 0


def test_whoever_decides_only_some_is_shown_the_rest(goods, editor):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1, name="Light", stock=3))

    receipt = api.approve(changeset.proposals.filter(field="price"), actor=editor)
    assert {item.field for item in receipt.remaining} == {"name", "stock"}
    assert [item.field for item in api.reject(changeset.proposals.get(field="name"), actor=editor).remaining] == [
        "stock"
    ]


def test_deciding_a_cell_supersedes_other_runs_and_rolling_back_reopens_them(goods, editor):
    first, second = (staged(editor, goods.name, update(goods.lamp, price=price)) for price in (1, 2))

    api.approve(first, actor=editor)
    assert statuses(second) == ["superseded"]
    api.rollback(first, actor=editor)
    assert statuses(second) == ["pending"]
    api.redo(first, actor=editor)
    assert statuses(second) == ["superseded"]


def test_a_deleted_target_is_reported_and_the_others_go_through(goods, editor):
    changeset = staged(editor, goods.name, update(goods.lamp, price=1), update(goods.desk, price=2))
    goods.lamp.delete()

    [item] = api.approve(changeset, actor=editor).blocked
    assert item.reason == "The record no longer exists."
    assert live(goods.desk, "price") == 2


def test_a_related_record_that_has_gone_blocks_its_record_only(goods, editor):
    category = Category.objects.create(name="Light")
    changeset = staged(editor, goods.name, update(goods.lamp, category=category, price=1), update(goods.desk, price=2))
    category.delete()

    receipt = api.approve(changeset, actor=editor)
    assert [[item.field for item in items] for items in (receipt.blocked, receipt.waiting)] == [["category"], ["price"]]
    assert statuses(changeset) == ["pending", "pending", "approved"]


def test_what_the_models_own_code_refuses_is_reported_without_hidden_values(editor):
    one, two, three = (Article.objects.create(title=title, secret="hush-hush") for title in "abc")
    changeset = staged(
        editor, "articles", update(one, title="?"), update(two, title="explode"), update(three, title="Ok")
    )

    receipt = api.approve(changeset, actor=editor)

    assert sorted(item.reason for item in receipt.blocked) == [
        "No questions, [hidden].",
        "The model's own code refused it: RuntimeError: The title exploded.",
    ]
    assert list(Article.objects.order_by("pk").values_list("slug", flat=True)) == ["a", "b", "ok"]
    assert Article.history.count() == 4


def test_a_value_may_take_a_record_out_of_its_managers_sight(editor):
    lamp = Product.objects.create(name="Lamp", status="live")
    changeset = approved(editor, "live-products", update(lamp, status="draft"))
    assert not LiveProduct.objects.exists()

    assert statuses(staged(editor, "products", update(lamp, status="live"))) == ["overruled"]
    api.rollback(changeset, actor=editor)
    assert LiveProduct.objects.get() == lamp


def test_a_record_that_moved_to_another_organization_is_left_alone(editor, organization, elsewhere):
    account = Account.objects.create(organization=organization, name="A")
    applied = approved(editor, "accounts", update(account, name="B"))
    waiting = staged(editor, "accounts", update(account, name="C"))
    Account.objects.update(organization=elsewhere)

    assert len(api.approve(waiting, actor=editor, replace_answers=True).blocked) == 1
    [item] = api.rollback(applied, actor=editor).blocked
    assert (item.before, live(account, "name")) == (None, "B")


VERBS = {
    "approve": lambda changeset, actor: api.approve(changeset, actor=actor),
    "approve some": lambda changeset, actor: api.approve(changeset.proposals.all(), actor=actor),
    "correct": lambda changeset, actor: api.correct(changeset.proposals.get(), 5, actor=actor),
    "reject": lambda changeset, actor: api.reject(changeset, actor=actor),
    "rollback": lambda changeset, actor: api.rollback(changeset, actor=actor),
    "redo": lambda changeset, actor: api.redo(changeset, actor=actor),
}


@pytest.mark.parametrize("verb", VERBS)
def test_deciding_needs_a_reviewer_outside_any_run(editor, viewer, outsider, verb):
    changeset = staged(editor, "products", update(Product.objects.create(name="Lamp"), price=1))

    for actor, error in ((None, NotAllowed), (viewer, NotAllowed), (outsider, NotFound)):
        with pytest.raises(error):
            VERBS[verb](changeset, actor)
    with fence.fenced(), pytest.raises(NotAllowed, match="inside a run"):
        VERBS[verb](changeset, editor)
    assert statuses(changeset) == ["pending"]


@pytest.mark.parametrize("verb", ["approve", "approve some", "correct", "reject"])
def test_with_four_eyes_whoever_started_it_may_not_decide(editor, reviewer, verb):
    changeset = staged(editor, "products", update(Product.objects.create(name="Lamp"), price=1))
    Dataset.objects.filter(name="products").update(four_eyes=True)

    with pytest.raises(NotAllowed, match="whoever started a run"):
        VERBS[verb](changeset, editor)
    VERBS[verb](changeset, reviewer)
    assert statuses(changeset) != ["pending"]


def test_records_are_not_split_between_chunks(editor, monkeypatch):
    monkeypatch.setattr("inkover_approvals.selection.CHUNK", 2)
    monkeypatch.setattr("inkover_approvals.undoing.records.CHUNK", 2)
    products = Product.objects.bulk_create(Product(name="Old") for _ in range(30))
    changeset = staged(editor, "products", *(update(p, name='a"\\,{}', price=1, stock=1) for p in products))
    api.approve(changeset.proposals.filter(field="name"), actor=editor)
    raw_update(products[7], stock=9)

    assert api.approve(changeset, actor=editor).counts() == {"applied": 58, "stale": 1, "waiting": 1}
    assert set(Product.objects.values_list("name", flat=True)) == {'a"\\,{}'}
    assert api.rollback(changeset, actor=editor).counts() == {"restored": 88, "withdrawn": 2}
