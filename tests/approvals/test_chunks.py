"""Creates and deletes go through some at a time. Where the cuts fall must not show."""

import pytest

from inkover import api
from tests.shop.models import Category, Note, Product, Review, Tag
from tests.verbs import approved, create, delete, person_edits, update


@pytest.fixture(autouse=True)
def _two_at_a_time(monkeypatch):
    monkeypatch.setattr("inkover_approvals.applying.changeset.BATCH", 2)
    monkeypatch.setattr("inkover_approvals.undoing.records.CHUNK", 2)
    monkeypatch.setattr("inkover_approvals.entries.HELD_AT_MOST", 3)


def rolled_back(changeset, actor):
    preview = api.preview_rollback(changeset, actor=actor)
    receipt = api.rollback(changeset, actor=actor, token=preview.token)
    assert receipt == preview
    return receipt.counts()


def names(model):
    return sorted(model.objects.values_list("name", flat=True))


def test_records_that_stand_alone(editor):
    old = Tag.objects.bulk_create(Tag(name=f"old {n}") for n in range(6))
    changes = [*(create(name=f"new {n}") for n in range(6)), *map(delete, old[1:]), update(old[0], name="first")]
    changeset = approved(editor, "tags", *changes)
    person_edits(editor, Tag.objects.get(name="new 5"), name="mine")

    assert rolled_back(changeset, editor) == {"restored": 11, "kept": 1}
    assert names(Tag) == ["mine", *(f"old {n}" for n in range(6))]
    api.redo(changeset, actor=editor)
    assert names(Tag) == ["first", "mine", *(f"new {n}" for n in range(5))]


def test_a_record_that_was_changed_and_then_deleted(editor):
    old = Tag.objects.bulk_create(Tag(name="old") for _ in range(6))
    changeset = approved(editor, "tags", *(update(tag, name="changed") for tag in old))
    api.stage(changeset, "tags", map(delete, old), actor=editor)
    api.approve(changeset, actor=editor)

    assert rolled_back(changeset, editor) == {"restored": 12}
    assert names(Tag) == ["old"] * 6


def test_a_chain_of_new_parents(editor):
    chain = [create(str(n), name=str(n), parent=f"new:{n - 1}" if n else None) for n in range(7)]
    changeset = approved(editor, "categories", *chain)

    assert Category.objects.get(name="6").parent.name == "5"
    assert rolled_back(changeset, editor) == {"restored": 7}
    assert names(Category) == []


def test_unique_values_that_pass_from_deleted_records_to_new_ones(editor):
    old = Product.objects.bulk_create(Product(name="old", sku=str(n)) for n in range(5))
    changeset = approved(editor, "products", *(create(name="new", sku=str(n)) for n in range(5)), *map(delete, old))

    assert names(Product) == ["new"] * 5
    assert rolled_back(changeset, editor) == {"restored": 10}
    assert names(Product) == ["old"] * 5


def test_deletes_with_children(editor):
    old = Product.objects.bulk_create(Product(name="old") for _ in range(5))
    Review.objects.bulk_create(Review(product=product, text="Good") for product in old)
    for product in old:
        Note.objects.create(subject=product)
    changeset = approved(editor, "products", *map(delete, old))

    assert (Review.objects.count(), Note.objects.count()) == (0, 0)
    assert rolled_back(changeset, editor) == {"restored": 5}
    assert (Review.objects.count(), Note.objects.count()) == (5, 5)


def test_a_parent_that_was_left_behind_goes_with_the_last_of_its_children(editor):
    first = approved(editor, "products", create(name="Lamp"))
    lamp = Product.objects.get()
    second = approved(editor, "reviews", *(create(product=lamp.pk, text=str(n)) for n in range(7)))

    assert rolled_back(first, editor) == {"kept": 1}
    rolled_back(second, editor)
    assert (Product.objects.count(), Review.objects.count()) == (0, 0)
