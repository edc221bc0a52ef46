from decimal import Decimal
from itertools import permutations

import pytest

from inkover import api
from tests.quirks.models import Address, Bin, Custom, Depot, Invoice, Line, Order
from tests.shop.models import Category, Country
from tests.verbs import approved, create, delete, in_request, live, staged, statuses, update


def test_custom_fields_round_trip(editor):
    record = Custom.objects.create(price=Decimal("12.34"), data={"a": [1]})
    changeset = approved(editor, "customs", update(record, price="5", data=["b"]))
    assert live(record, "price", "data") == (5, ["b"])

    assert api.rollback(changeset, actor=editor).counts() == {"restored": 2}
    api.rollback(approved(editor, "customs", delete(record)), actor=editor)
    assert live(record, "price", "data") == (Decimal("12.34"), {"a": [1]})


def test_save_may_not_alter_an_outside_write_during_a_rollback(editor):
    address = Address.objects.create()
    changeset = approved(editor, "addresses", update(address, street="New"))
    Address.objects.update(email="Keep@Example.com")

    api.rollback(changeset, actor=editor)
    assert live(address, "street", "email") == ("", "Keep@Example.com")


@pytest.mark.parametrize("order", list(permutations(range(2))))
def test_what_save_altered_returns_in_any_order(editor, order):
    [address] = Address.objects.bulk_create([Address(email="Old@Example.com")])
    runs = [approved(editor, "addresses", update(address, **values)) for values in ({"street": "A"}, {"main": True})]

    for index in order:
        api.rollback(runs[index], actor=editor)
    assert live(address, "email") == "Old@Example.com"


def test_a_save_that_changes_its_siblings_is_not_undone_by_theirs(editor):
    new, old = Address.objects.bulk_create([Address(), Address(main=True)])

    changeset = approved(editor, "addresses", update(new, main=True), update(old, street="22"))
    assert (live(new, "main"), live(old, "main", "street")) == (True, (False, "22"))
    api.rollback(changeset, actor=editor)
    assert (live(new, "main"), live(old, "main", "street")) == (False, (True, ""))


def test_a_hidden_number_does_not_show_in_the_models_own_message(editor):
    [item] = approved(editor, "addresses", update(Address.objects.create(), street="Gold")).receipt.blocked

    assert item.reason == "Too dear for a salary of [hidden]."


def test_a_value_that_a_foreign_key_points_to_is_blocked_alone(editor):
    used, free = Depot.objects.bulk_create([Depot(code="U"), Depot(code="F")])
    Bin.objects.create(depot=used, fallback=None)
    changeset = approved(editor, "depots", update(used, code="U2"), update(free, code="F2"))
    assert statuses(changeset) == ["pending", "approved"]

    Bin.objects.create(depot_id="F2", fallback=None)
    preview = api.preview_rollback(changeset, actor=editor)
    assert (api.rollback(changeset, actor=editor), preview.blocked[0].reason) == (
        preview,
        "A bin refers to it by its code.",
    )


def test_a_delete_that_would_leave_an_orphan_is_blocked_alone(editor):
    default, other = Depot.objects.bulk_create([Depot(pk=900, code="D"), Depot(pk=901, code="O")])
    Bin.objects.create()

    assert statuses(approved(editor, "depots", delete(default), delete(other))) == ["pending", "approved"]


@pytest.mark.parametrize("link", ["unchecked", "anything"])
def test_an_undone_create_strands_no_loose_reference(editor, link):
    changeset = approved(editor, "depots", create(code="N"))
    Bin.objects.create(fallback=None, **{link: Depot.objects.get()})

    assert (api.rollback(changeset, actor=editor).counts(), Depot.objects.count()) == ({"kept": 1}, 1)


def test_what_a_runs_own_children_do_to_their_new_parent_is_no_edit(editor):
    changeset = staged(editor, "orders", create("order"))
    api.stage(changeset, "lines", [create(order={"ref": "order"}, amount=2)], actor=editor)
    api.approve(changeset, actor=editor)

    assert (api.rollback(changeset, actor=editor).counts(), Order.objects.count()) == ({"restored": 2}, 0)
    api.redo(changeset, actor=editor)
    assert Order.objects.get().total == 2


def test_receivers_that_ignore_raw_add_nothing_to_a_restored_record(editor):
    order = Order.objects.create()
    order.depots.add(Depot.objects.create(code="D"))
    Line.objects.create(order=order, amount=2)

    api.rollback(approved(editor, "orders", delete(order)), actor=editor)

    assert (live(order, "total"), Invoice.objects.count()) == (2, 1)
    assert (order.history.first().history_type, order.history.first().depots.count()) == ("+", 1)


def test_a_record_that_a_person_made_anew_under_the_same_key_is_theirs(editor):
    changeset = approved(editor, "countries", create(code="DE", name="Germany"))
    Country.objects.all().delete()
    in_request(editor, Country(code="DE", name="Germany").save)

    assert ([item.by for item in api.rollback(changeset, actor=editor).kept], Country.objects.count()) == (
        ["editor"],
        1,
    )


def test_an_update_may_wait_for_a_delete_that_unlinks_its_own_record(goods, editor):
    goods.model.objects.filter(pk=goods.lamp.pk).update(category=Category.objects.create(name="Old"))
    changeset = staged(editor, "categories", delete(Category.objects.get()))
    api.stage(changeset, goods.name, [update(goods.lamp, sku="D"), delete(goods.desk)], actor=editor)

    assert api.approve(changeset, actor=editor).counts() == {"applied": 3}
    assert api.rollback(changeset, actor=editor).counts() == {"restored": 3}
    assert live(goods.lamp, "sku", "category__name") == ("L", "Old")
