"""A ref means something only in its own changeset, and models tend to use the same ones in every run."""

import pytest

from inkover import api
from tests.shop.models import Product
from tests.verbs import create, staged, statuses, update


@pytest.fixture
def move(editor):
    lamp = Product.objects.create(name="Lamp")

    def to_new_category(name):
        changeset = staged(editor, "categories", create("c1", name=name))
        changes = [update(lamp, category={"ref": "c1"}), create("p1", name="Desk", category={"ref": "c1"})]
        api.stage(changeset, "products", changes, actor=editor)
        return changeset

    return to_new_category


def test_a_rejected_ref_does_not_turn_away_a_later_one(move, editor):
    api.reject(move("Stools"), actor=editor)
    assert statuses(move("Lighting")) == ["pending"] * 3


def test_rejecting_a_ref_leaves_another_open(move, editor):
    wrong, right = move("Stools"), move("Lighting")
    api.reject(wrong, actor=editor)
    assert statuses(right) == ["pending"] * 3


def test_a_ref_returns_to_the_queue_beside_a_rejected_one(move, editor):
    api.rollback(right := move("Lighting"), actor=editor)
    api.reject(move("Stools"), actor=editor)
    api.redo(right, actor=editor)
    assert statuses(right) == ["pending"] * 3


def test_text_that_looks_like_a_ref_is_remembered_as_rejected(editor):
    change = update(Product.objects.create(name="Lamp"), name="new:c1")
    api.reject(staged(editor, "products", change), actor=editor)
    assert [outcome.status for outcome in staged(editor, "products", change).outcomes] == ["rejected"]
