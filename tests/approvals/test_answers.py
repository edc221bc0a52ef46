import pytest
from django.contrib.auth.models import Permission, User

from inkover import api
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import LedgerEntry
from tests.shop.models import Article, Product, Tag
from tests.verbs import approved, in_request, live, person_edits, raw_update, staged, statuses, update


def later(editor, goods, **values):
    return staged(editor, goods.name, update(goods.lamp, **values))


def test_an_approval_wins_over_a_later_run_until_a_person_takes_it_knowingly(goods, editor):
    approved(editor, goods.name, update(goods.lamp, price=1))
    run = later(editor, goods, price=2)

    assert (run.outcomes[0].status, statuses(run)) == ("overruled", ["overruled"])
    record = next(api.read(goods.name, actor=editor))
    assert (record.values["price"], record.unconfirmed, record.answered) == (1, set(), {"price"})
    api.approve(run, actor=editor)
    assert len(api.approve(run.proposals.all(), actor=editor).overruled) == 1
    assert live(goods.lamp, "price") == 1
    api.approve(run, actor=editor, replace_answers=True)
    assert live(goods.lamp, "price") == 2


def test_an_edit_in_the_hosts_admin_is_an_answer(client, editor):
    lamp, tag = Product.objects.create(name="Lamp"), Tag.objects.create(name="new")
    editor.user_permissions.add(Permission.objects.get(codename="change_product"))
    client.force_login(editor)

    form = {"name": "Light", "price": "0", "stock": "0", "status": "draft", "tags": [tag.pk]}
    assert client.post(f"/admin/shop/product/{lamp.pk}/change/", form).status_code == 302

    run = staged(editor, "products", update(lamp, name="Other", tags=[], price=3))
    assert statuses(run) == ["overruled", "overruled", "pending"]


@pytest.mark.parametrize(
    "change", [lambda tag, lamp: tag.product_set.remove(lamp), lambda tag, _: tag.product_set.clear()]
)
def test_links_that_a_person_changes_from_the_other_side_are_an_answer(editor, change):
    lamp, tag = Product.objects.create(name="Lamp"), Tag.objects.create(name="new")
    lamp.tags.add(tag)
    in_request(editor, lambda: change(tag, lamp))

    assert statuses(staged(editor, "products", update(lamp, tags=[tag.pk]))) == ["overruled"]


def test_only_staff_and_members_give_answers(goods, editor, viewer, outsider):
    customer = User.objects.create_user("customer")
    viewer.is_staff = outsider.is_staff = False

    person_edits(customer, goods.lamp, name="Customer's")
    person_edits(outsider, goods.lamp, sku="Outsider's")
    person_edits(viewer, goods.lamp, price=3)

    assert statuses(later(editor, goods, name="A", sku="B", price=1)) == ["pending", "pending", "overruled"]


def test_inkovers_own_writes_in_a_request_are_not_the_persons_edits(goods, editor):
    changeset = later(editor, goods, price=1)
    in_request(editor, lambda: api.approve(changeset, actor=editor))
    in_request(editor, lambda: api.rollback(changeset, actor=editor))

    assert LedgerEntry.objects.count() == 2
    assert statuses(later(editor, goods, price=2)) == ["pending"]


def test_what_save_derives_from_a_persons_edit_is_no_answer(editor):
    article = Article.objects.create(title="A")
    Article.objects.update(code="low")
    person_edits(editor, article, title="B")

    assert statuses(staged(editor, "articles", update(article, code="X", title="C"))) == ["pending", "overruled"]


def test_a_persons_edit_takes_a_pending_value_out_of_the_effective_view(
    goods, editor, django_capture_on_commit_callbacks
):
    run = later(editor, goods, price=1)
    with django_capture_on_commit_callbacks(execute=True):
        person_edits(editor, goods.lamp, price=7)

    assert next(api.read(goods.name, actor=editor)).values["price"] == 7
    assert statuses(run) == ["stale"]


def test_on_a_changing_field_only_a_typed_value_wins(goods, editor):
    approved(editor, goods.name, update(goods.lamp, stock=1))
    night_two = later(editor, goods, stock=2)
    assert statuses(night_two) == ["pending"]

    api.correct(night_two.proposals.get(), 5, actor=editor)
    assert statuses(later(editor, goods, stock=3)) == ["overruled"]


def test_an_answer_lapses_when_other_code_changes_the_value(goods, editor):
    approved(editor, goods.name, update(goods.lamp, price=1))
    raw_update(goods.lamp, price=7)

    proposal = later(editor, goods, price=2).proposals.get()
    assert proposal.status == "pending"
    assert "answer, '1.00', lapsed" in proposal.note


def test_releasing_answers_returns_what_they_overruled_to_the_queue(goods, editor):
    first = approved(editor, goods.name, update(goods.lamp, price=1, name="A"), update(goods.desk, price=1))
    run = later(editor, goods, price=2, name="B")

    assert api.release(goods.name, keys=[goods.lamp.pk], fields=["price"], actor=editor).released == 1
    assert statuses(run) == ["pending", "overruled"]
    assert api.release(goods.name, actor=editor).released == 2
    assert statuses(run) == ["pending", "pending"]
    assert len(api.rollback(first, actor=editor).restored) == 3


def test_after_a_rollback_the_earlier_answer_counts_again(goods, editor):
    first = approved(editor, goods.name, update(goods.lamp, price=1))
    second = approved(editor, goods.name, update(goods.lamp, price=2), replace_answers=True)

    api.rollback(second, actor=editor)
    third = later(editor, goods, price=3)
    assert statuses(third) == ["overruled"]
    api.rollback(first, actor=editor)
    assert statuses(third) == ["pending"]


def test_editing_a_cell_is_an_answer(goods, editor, reviewer):
    run = later(editor, goods, price=1)

    api.edit(goods.name, goods.lamp.pk, {"price": "4"}, actor=reviewer, seen={"price": "10.00"})

    assert (live(goods.lamp, "price"), statuses(run)) == (4, ["stale"])
    assert statuses(later(editor, goods, price=2)) == ["overruled"]
    with pytest.raises(Conflict, match="price has changed"):
        api.edit(goods.name, goods.lamp.pk, {"price": "5"}, actor=reviewer, seen={"price": "10.00"})
    with pytest.raises(InvalidInput, match="has this sku"):
        api.edit(goods.name, goods.lamp.pk, {"sku": "D"}, actor=reviewer)
