import pytest

from inkover import api
from tests.approvals.test_records import everything
from tests.shop.models import Category, Seat
from tests.verbs import approved, create, delete, live, raw_update, staged, statuses, update


@pytest.fixture
def seats(db):
    return Seat.objects.bulk_create(Seat(label=label, row=1, number=n, best=n == 0) for n, label in enumerate("abcd"))


def there_and_back(editor, changeset, count):
    before = everything()
    assert api.approve(changeset, actor=editor).counts() == {"applied": count}
    after = everything()
    assert after != before
    for preview, verb, state in ((api.preview_rollback, api.rollback, before), (api.preview_redo, api.redo, after)):
        token = preview(changeset, actor=editor).token
        assert (verb(changeset, actor=editor, token=token).counts(), everything()) == ({"restored": count}, state)


def test_two_records_swap_a_unique_value(goods, editor):
    there_and_back(editor, staged(editor, goods.name, update(goods.lamp, sku="D"), update(goods.desk, sku="L")), 2)

    assert live(goods.lamp, "sku") == "D"
    assert list(goods.lamp.history.values_list("sku", flat=True)) == ["D", "L", "D", "L"]


CHANGES = {
    "chain": lambda seats: [update(seat, number=seat.number + 1) for seat in seats],
    "ring": lambda seats: [update(seat, number=(seat.number + 1) % 4) for seat in seats],
    "expression": lambda seats: [update(seats[0], label="B"), update(seats[1], label="A")],
    "condition": lambda seats: [update(seats[0], best=False), update(seats[1], best=True)],
    "create, then delete": lambda seats: [create(label="A", row=1, number=0), delete(seats[0])],
    "update, then delete": lambda seats: [update(seats[1], number=0), delete(seats[0])],
    "create, then update": lambda seats: [create(label="e", row=1, number=0), update(seats[0], number=9)],
}


@pytest.mark.parametrize("kind", CHANGES)
def test_unique_values_that_are_in_each_others_way_go_through(editor, seats, kind):
    changes = CHANGES[kind](seats)

    there_and_back(editor, staged(editor, "seats", *changes), len(changes))


def test_a_required_unique_text_swaps(editor):
    one, two = Category.objects.bulk_create([Category(name="One"), Category(name="Two")])

    there_and_back(editor, staged(editor, "categories", update(one, name="Two"), update(two, name="One")), 2)


def test_a_chain_whose_end_is_taken_is_blocked_as_a_whole(editor, seats):
    before = everything()
    changeset = approved(editor, "seats", *(update(seat, number=seat.number + 1) for seat in seats[:3]))

    assert (len(changeset.receipt.blocked), everything()) == (3, before)


def test_a_swap_of_which_one_half_is_refused_leaves_no_stand_in(editor, seats):
    before = everything()
    changeset = approved(editor, "seats", update(seats[0], number=1, low=500), update(seats[1], number=0))

    assert (statuses(changeset), everything()) == (["pending"] * 3, before)


def test_of_two_records_that_want_one_value_the_first_gets_it(goods, editor):
    changeset = approved(
        editor, goods.name, update(goods.lamp, sku="X"), update(goods.desk, sku="X"), create(name="N", sku="X")
    )

    assert (len(changeset.receipt.applied), len(changeset.receipt.blocked)) == (1, 2)
    assert goods.model.history.filter(sku="X").count() == 1


def test_a_broken_check_is_reported_by_name_and_the_others_go_through(editor, seats):
    changeset = approved(editor, "seats", *(update(seat, low=500 if seat is seats[2] else 5) for seat in seats))

    [item] = changeset.receipt.blocked
    assert "seat_low_high" in item.reason
    assert statuses(changeset) == ["approved", "approved", "pending", "approved"]


def test_the_preview_foresees_a_check_that_a_kept_value_would_break(editor, seats):
    Seat.objects.update(low=50)
    changeset = approved(editor, "seats", update(seats[0], low=1), update(seats[1], low=1))
    raw_update(seats[0], high=9)

    preview = api.preview_rollback(changeset, actor=editor)
    assert [item.reason for item in preview.blocked] == ["It would break the constraint seat_low_high."]
    assert api.rollback(changeset, actor=editor) == preview
