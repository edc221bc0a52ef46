"""Creates and deletes."""

from itertools import permutations

import pytest
from django.apps import apps

from inkover import api
from inkover_approvals.verify import verify
from inkover_staging.models import Proposal
from tests.shop.models import Account, Article, Board, Category, Country, Note, OrderLine, Product, Review, Tag, Team
from tests.verbs import approved, create, delete, live, person_edits, raw_update, staged, statuses, update


def everything():
    """All of the host's data, but for what is never restored."""
    found = {}
    for model in apps.get_app_config("shop").get_models(include_auto_created=True):
        if not model.__name__.startswith("Historical") and not model._meta.proxy:
            skipped = {"updated", "id"} if model._meta.auto_created else {"updated"}
            names = [field.attname for field in model._meta.concrete_fields if field.name not in skipped]
            found[model.__name__] = sorted(model._base_manager.values_list(*names), key=repr)
    return found


def family(editor, goods):
    """A category under another, and a record in it, all new."""
    changeset = staged(
        editor, "categories", create("top", name="Top"), create("sub", name="Sub", parent={"ref": "top"})
    )
    api.stage(changeset, "tags", [create("tag", name="New")], actor=editor)
    changes = [
        create(name="Chair", category={"ref": "sub"}, tags=[{"ref": "tag"}]),
        update(goods.lamp, category="new:top"),
    ]
    api.stage(changeset, goods.name, changes, actor=editor)
    return changeset


def test_creates_may_refer_to_each_other_across_datasets(goods, editor):
    before, changeset = everything(), family(editor, goods)
    assert next(api.read(goods.name, actor=editor)).values["category"] == "new:top"

    assert api.approve(changeset, actor=editor).counts() == {"applied": 5}
    chair = goods.model.objects.get(name="Chair", category__parent__name="Top", tags__name="New")
    assert (live(goods.lamp, "category__name"), chair.history.get().history_user) == ("Top", editor)
    after = everything()

    assert api.rollback(changeset, actor=editor).counts() == {"restored": 5}
    assert everything() == before
    assert api.redo(changeset, actor=editor).counts() == {"restored": 5}
    assert everything() == after


def test_children_of_a_rejected_parent_are_blocked_and_the_rest_goes_through(goods, editor):
    changeset = family(editor, goods)
    api.reject(changeset.proposals.get(key="new:sub"), actor=editor)

    receipt = api.approve(changeset, actor=editor)

    assert [item.reason for item in receipt.blocked] == [
        "category: the new record that it names has not been approved."
    ]
    assert (len(receipt.applied), goods.model.objects.count()) == (3, 2)


def test_a_child_may_be_approved_after_its_parent(goods, editor):
    changeset = family(editor, goods)

    for proposal in changeset.proposals.order_by("id"):
        assert len(api.approve(proposal, actor=editor).applied) == 1


def test_a_create_then_a_delete_in_one_run_leaves_nothing(goods, editor):
    changeset = staged(editor, goods.name, create("x", name="X"), {"op": "delete", "key": {"ref": "x"}})

    api.approve(changeset, actor=editor)
    assert (statuses(changeset), goods.model.objects.count()) == (["superseded"], 2)


def test_a_create_and_its_delete_that_were_both_approved_roll_back_to_nothing(goods, editor):
    before, changeset = everything(), approved(editor, goods.name, create(name="X"))
    api.stage(changeset, goods.name, [delete(goods.model.objects.get(name="X"))], actor=editor)
    api.approve(changeset, actor=editor)

    for verb in (api.rollback, api.redo):
        assert (verb(changeset, actor=editor).counts(), everything()) == ({"restored": 2}, before)


def test_staging_a_create_again_after_its_approval_makes_no_second_record(goods, editor):
    changeset = approved(editor, goods.name, create(name="X"), create("y", name="Y"))

    again = api.stage(changeset, goods.name, [create(name="X"), create("y", name="Z")], actor=editor)

    assert ([outcome.status for outcome in again], len(statuses(changeset))) == (["approved", "invalid"], 2)


def test_a_staged_create_can_be_amended_and_corrected(goods, editor):
    changeset = staged(editor, goods.name, create("x", name="X"), {"key": "new:x", "values": {"price": 3}})

    api.correct(changeset.proposals.get(status="pending"), {"name": "Mine"}, actor=editor)

    assert goods.model.objects.get(name="Mine").price == 3
    assert len(api.rollback(changeset, actor=editor).kept) == 1


def test_a_rejected_create_or_delete_is_not_queued_again(goods, editor):
    api.reject(staged(editor, goods.name, create(name="X"), delete(goods.lamp)), actor=editor)

    assert [o.status for o in staged(editor, goods.name, create(name="X"), delete(goods.lamp)).outcomes] == [
        "rejected"
    ] * 2


def test_two_runs_that_propose_the_same_record_create_it_once(goods, editor):
    first, second = (staged(editor, goods.name, create(name="X")) for _ in range(2))

    api.approve(first, actor=editor)
    assert statuses(second) == ["superseded"]


@pytest.mark.parametrize("how", ["person", "sql", "review", "order", "note"])
def test_a_created_record_stays_if_someone_has_edited_it_or_refers_to_it(editor, how):
    changeset = approved(editor, "products", create(name="Used"), create(name="Unused"))
    used = Product.objects.get(name="Used")
    {
        "person": lambda: person_edits(editor, used, stock=2),
        "sql": lambda: raw_update(used, cost="3"),
        "review": lambda: Review.objects.create(product=used, text="Mine"),
        "order": lambda: OrderLine.objects.create(product=used),
        "note": lambda: Note.objects.create(subject=used, text="Mine"),
    }[how]()
    before = everything()

    receipt = api.rollback(changeset, actor=editor)

    assert (len(receipt.restored), [item.key for item in receipt.kept]) == (1, [str(used.pk)])
    assert everything() == before | {"Product": [row for row in before["Product"] if "Used" in row]}
    assert statuses(staged(editor, "products", update(used, name="Other"))) == ["pending"]
    api.redo(changeset, actor=editor)
    assert statuses(staged(editor, "products", update(used, name="Another"))) == ["overruled"]


def test_a_kept_child_keeps_its_parents(goods, editor):
    changeset = family(editor, goods)
    api.approve(changeset, actor=editor)
    person_edits(editor, goods.model.objects.get(name="Chair"), stock=1)

    receipt = api.rollback(changeset, actor=editor)

    assert (receipt.counts(), live(goods.lamp, "category")) == ({"restored": 1, "kept": 4}, None)
    ticked = [item for item in receipt.kept if item.tickable]
    assert api.rollback(changeset, actor=editor, restore=ticked).counts() == {"restored": 4}
    assert (Category.objects.count(), goods.model.objects.count()) == (0, 2)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_created_record_goes_with_the_last_run_that_depended_on_it(goods, editor, order):
    before, runs = everything(), [approved(editor, "categories", create(name="New"))]
    new = Category.objects.get()
    runs.append(approved(editor, "categories", update(new, name="Renamed"), replace_answers=True))
    runs.append(approved(editor, goods.name, update(goods.lamp, category=new)))

    for index in order:
        assert Category.objects.exists()
        api.rollback(runs[index], actor=editor)
    assert everything() == before


def test_what_a_create_made_beside_itself_goes_with_it(editor):
    changeset = approved(editor, "teams", create(name="Blue"))
    after = everything()

    assert api.rollback(changeset, actor=editor).counts() == {"restored": 1}
    assert (Team.objects.count(), Board.objects.count()) == (0, 0)
    api.redo(changeset, actor=editor)
    assert everything() == after


def test_a_new_record_belongs_to_the_organization(outsider, elsewhere):
    approved(outsider, "accounts", create(name="Ours"))

    assert Account.objects.get().organization == elsewhere


@pytest.fixture
def shop(goods):
    top = Category.objects.create(name="Top")
    goods.top, goods.sub = top, Category.objects.create(name="Sub", parent=top)
    goods.tags = Tag.objects.bulk_create(Tag(name=name) for name in "abc")
    goods.chair = Product.objects.create(name="Chair", category=goods.sub, cost="secret-cost")
    goods.model.objects.update(category=goods.sub)
    for record in (goods.lamp, goods.chair):
        record.tags.set(goods.tags[:2])
    goods.review = Review.objects.create(product=goods.chair, text="Fine")
    Note.objects.create(subject=goods.chair, text="Wobbly")
    return goods


def test_a_deleted_record_returns_with_its_key_children_and_links(shop, editor):
    before, changeset = everything(), staged(editor, "products", delete(shop.chair))
    api.stage(changeset, "categories", [delete(shop.top)], actor=editor)
    api.stage(changeset, "tags", map(delete, shop.tags), actor=editor)
    api.stage(changeset, "reviews", [delete(shop.review)], actor=editor)
    assert api.approve(changeset, actor=editor).counts() == {"applied": 6}
    after = everything()
    assert not any(after[name] for name in ("Category", "Tag", "Review", "Note", "Product_tags", "Gadget_tags"))

    for verb, state in ((api.rollback, before), (api.redo, after), (api.rollback, before)):
        receipt = verb(changeset, actor=editor)
        assert (receipt.counts(), everything()) == ({"restored": 6}, state)
    assert "secret-cost" not in str(list(receipt.restored))
    history = Product.history.filter(id=shop.chair.pk).values_list("history_type", "history_user")
    assert list(history[:2]) == [("+", editor.pk), ("-", editor.pk)]


@pytest.mark.parametrize("how", ["edited", "new child", "edited child", "new link"])
def test_a_delete_turns_stale_when_its_record_or_its_reach_changes(shop, editor, how):
    changeset = staged(editor, "products", delete(shop.chair))
    {
        "edited": lambda: raw_update(shop.chair, cost="1"),
        "new child": lambda: Review.objects.create(product=shop.chair, text="New"),
        "edited child": lambda: Review.objects.update(text="Edited"),
        "new link": lambda: shop.chair.tags.add(shop.tags[2]),
    }[how]()
    before = everything()

    assert (len(api.approve(changeset, actor=editor).stale), everything()) == (1, before)
    assert len(api.approve(changeset, actor=editor, apply_stale=True).applied) == 1
    api.rollback(changeset, actor=editor)
    assert everything() == before


def test_a_delete_of_a_record_that_changed_after_it_was_read_is_stale(goods, editor):
    changeset = api.open_changeset(title="Read first", actor=editor)
    list(api.read(goods.name, actor=editor, changeset=changeset))
    raw_update(goods.lamp, name="Wanted")
    goods.desk.save()
    api.stage(changeset, goods.name, [delete(goods.lamp), delete(goods.desk)], actor=editor)

    api.approve(changeset, actor=editor)
    assert statuses(changeset) == ["stale", "approved"]


def test_a_protected_record_is_blocked(shop, editor):
    OrderLine.objects.create(product=shop.chair)

    [item] = approved(editor, "products", delete(shop.chair)).receipt.blocked
    assert "order line" in item.reason


def test_a_delete_that_reaches_another_organization_is_blocked(editor, organization, elsewhere):
    mine = Account.objects.create(organization=organization, name="Mine")
    Account.objects.create(organization=elsewhere, name="Theirs", parent=mine)

    changeset = approved(editor, "accounts", delete(mine))
    assert (changeset.receipt.blocked[0].reason, Account.objects.count()) == (
        "It reaches records of another organization.",
        2,
    )
    assert "accounts" not in changeset.proposals.get().value


def test_children_are_moved_before_their_parent_is_deleted(shop, editor):
    stool = Product.objects.create(name="Stool")
    before, changeset = everything(), staged(editor, "products", delete(shop.chair))
    api.stage(changeset, "reviews", [update(shop.review, product=stool)], actor=editor)

    assert "proposes to move" in api.approve(changeset.proposals.filter(op="delete"), actor=editor).blocked[0].reason
    assert api.approve(changeset, actor=editor).counts() == {"applied": 2}
    assert live(shop.review, "product") == stool.pk
    api.rollback(changeset, actor=editor)
    assert everything() == before


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_no_rolled_back_value_returns_with_a_deleted_record(shop, editor, order):
    before = everything()
    runs = [approved(editor, shop.name, update(shop.lamp, price=1, tags=[shop.tags[2].pk]))]
    runs += [approved(editor, "tags", delete(shop.tags[2])), approved(editor, shop.name, delete(shop.lamp))]

    for index in order:
        api.rollback(runs[index], actor=editor)
    assert everything() == before


def test_a_restored_record_gets_its_links_back_beside_later_ones(shop, editor):
    runs = [approved(editor, "tags", delete(shop.tags[0])), approved(editor, "categories", delete(shop.sub))]
    shop.lamp.tags.add(shop.tags[2])
    person_edits(editor, shop.lamp, category=shop.top)

    api.rollback(runs[0], actor=editor)
    [kept] = api.rollback(runs[1], actor=editor).kept

    assert set(shop.lamp.tags.all()) == set(shop.tags)
    assert (kept.field, live(shop.lamp, "category"), live(shop.desk, "category")) == (
        "category",
        shop.top.pk,
        shop.sub.pk,
    )


def test_a_record_whose_optional_link_is_gone_returns_only_when_ticked(shop, editor):
    changeset = approved(editor, "products", delete(shop.chair))
    shop.tags[0].delete()

    [item] = api.rollback(changeset, actor=editor).blocked
    assert (item.tickable, Review.objects.count()) == (True, 0)
    api.rollback(changeset, actor=editor, restore=[item])
    assert (list(shop.chair.tags.all()), Review.objects.count()) == ([shop.tags[1]], 1)


def test_a_parent_does_not_return_without_a_child_that_cannot(shop, editor):
    changeset = approved(editor, "categories", delete(shop.top))
    Category.objects.create(name="Sub")

    receipt = api.rollback(changeset, actor=editor)

    assert (receipt.counts(), Category.objects.count(), live(shop.lamp, "category")) == ({"blocked": 1}, 1, None)
    assert "has this name" in receipt.blocked[0].reason


def test_redo_of_a_delete_keeps_a_record_that_was_used_since(shop, editor):
    changeset = approved(editor, "products", delete(shop.chair))
    api.rollback(changeset, actor=editor)
    Review.objects.create(product=shop.chair, text="Later")

    assert (api.redo(changeset, actor=editor).counts(), Review.objects.count()) == ({"kept": 1}, 2)


def test_a_key_that_another_record_has_had_in_between_mixes_nothing(editor):
    first = Country.objects.create(code="X", name="First")
    deleted = approved(editor, "countries", delete(first))
    created = approved(editor, "countries", create(code="X", name="Second"))

    assert api.rollback(deleted, actor=editor).blocked[0].reason == "Another record has its key now."
    api.rollback(created, actor=editor)
    api.rollback(deleted, actor=editor)
    assert live(first, "name") == "First"
    assert len(api.redo(created, actor=editor).blocked) == 1


def test_a_delete_that_only_marks_is_rolled_back_too(editor):
    Team.objects.create(name="Blue")
    changeset = approved(editor, "boards", delete(Board.objects.get()))
    assert Board.objects.get().archived

    assert len(api.rollback(changeset, actor=editor).restored) == 1
    assert not Board.objects.get().archived


def test_a_created_record_that_other_code_has_changed_stays_and_all_agrees(editor):
    changeset = approved(editor, "products", create(name="Lamp", price=5))
    Product.objects.update(price=6)

    assert api.rollback(changeset, actor=editor).counts() == {"kept": 1}
    assert verify().problems == []
    later = approved(editor, "products", update(Product.objects.get(), price=7))
    api.redo(changeset, actor=editor)
    api.rollback(later, actor=editor)
    assert Product.objects.get().price == 6


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_links_return_whatever_the_order_of_rollbacks(editor, order):
    lamp, tags = Product.objects.create(name="Lamp"), {name: Tag.objects.create(name=name) for name in "abcd"}
    lamp.tags.set([tags["a"], tags["b"]])
    runs = [approved(editor, "tags", delete(tags["a"]))]
    runs += [approved(editor, "products", update(lamp, tags=[tags[n].pk]), replace_answers=True) for n in "cd"]

    standing = {0, 1, 2}
    for number in order:
        api.rollback(runs[number], actor=editor)
        standing.remove(number)
        expected = {"bcd"[max(standing, default=0)]} | (set() if 0 in standing else {"a"})
        assert set(lamp.tags.values_list("name", flat=True)) == expected


def test_undoing_a_decision_over_two_changesets_restores_all_that_followed(editor):
    lamp, tags = Product.objects.create(name="Lamp"), [Tag.objects.create(name=name) for name in "abc"]
    lamp.tags.set(tags)
    article = Article.objects.create(title="A", price=2, quantity=1)
    for tag, values in ((tags[0], {"price": 3}), (tags[1], {"quantity": 3})):
        api.stage(staged(editor, "tags", delete(tag)), "articles", [update(article, **values)], actor=editor)

    api.undo(api.approve(Proposal.objects.all(), actor=editor).decision, actor=editor)

    assert (live(article, "price", "quantity", "total"), set(lamp.tags.all())) == ((2, 1, 2), set(tags))
