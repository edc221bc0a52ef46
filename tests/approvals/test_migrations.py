"""A real migration of the host's model between an approval and its rollback."""

import pytest
from django.apps import apps
from django.db import connection, models

from inkover import api
from inkover_staging import registry
from tests.verbs import approved, delete, update


@pytest.fixture
def version(transactional_db, monkeypatch):
    """`version(**fields)` migrates one table to these fields, and registers its model anew, as a deploy would."""
    versions = []
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))

    def forget():
        apps.all_models["shop"].pop("evolving", None)
        apps.clear_cache()
        registry._registered.pop("evolving", None)

    def migrate(**fields):
        forget()
        new = type("Evolving", (models.Model,), {"__module__": "tests.shop.models", **fields})
        with connection.schema_editor() as editor:
            if not versions:
                editor.create_model(new)
            for old in versions[-1:]:
                known = {field.name: field for field in old._meta.fields if field.name != "id"}
                for name in known.keys() - fields.keys():
                    editor.remove_field(old, known[name])
                for name, field in fields.items():
                    if name not in known:
                        editor.add_field(new, field)
                    elif field.deconstruct()[1:] != known[name].deconstruct()[1:]:
                        editor.alter_field(old, known[name], field)
        versions.append(new)
        api.register(new, writable=fields, allow_delete=True)
        return new

    migrate.forget = forget
    yield migrate
    forget()
    with connection.schema_editor() as editor:
        editor.delete_model(versions[-1])


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ({}, "The field size no longer exists."),
        ({"size": lambda: models.TextField()}, "The field size is now required, and its old value was empty."),
    ],
)
def test_a_field_that_was_removed_or_made_required_is_blocked_by_name(editor, version, after, words):
    record = version(name=models.TextField(), size=models.TextField(null=True)).objects.create(name="Old")
    changeset = approved(editor, "evolving", update(record, name="New", size="7"))
    model = version(name=models.TextField(), **{name: field() for name, field in after.items()})

    preview = api.preview_rollback(changeset, actor=editor)

    assert [item.reason for item in preview.blocked] == [words]
    assert api.rollback(changeset, actor=editor, token=preview.token) == preview
    assert model.objects.get().name == "Old"


def test_a_field_whose_type_changed_is_blocked_by_name(editor, version):
    record = version(size=models.TextField()).objects.create(size="seven")
    changeset = approved(editor, "evolving", update(record, size="7"))
    version(size=models.IntegerField())

    assert "The field size has changed its type" in api.rollback(changeset, actor=editor).blocked[0].reason


@pytest.mark.parametrize(("options", "restored"), [({"default": 3}, [("Old", 3)]), ({}, [])])
def test_a_deleted_record_returns_into_a_table_with_a_new_field_if_that_has_a_default(
    editor, version, options, restored
):
    changeset = approved(editor, "evolving", delete(version(name=models.TextField()).objects.create(name="Old")))
    model = version(name=models.TextField(), size=models.IntegerField(**options))

    receipt = api.rollback(changeset, actor=editor)

    assert list(model.objects.values_list("name", "size")) == restored
    assert ["size is new and required" in item.reason for item in receipt.blocked] == [True] * (not restored)


def test_a_model_that_is_gone_is_blocked_by_name(editor, version):
    one, two = version(name=models.TextField()).objects.bulk_create(apps.get_model("shop.Evolving")() for _ in range(2))
    changeset = approved(editor, "evolving", update(one, name="New"), delete(two))
    version.forget()

    receipt = api.rollback(changeset, actor=editor)

    assert (receipt.counts(), {"shop.evolving" in item.reason for item in receipt.blocked}) == ({"blocked": 2}, {True})


def test_a_deleted_record_does_not_return_without_a_field_that_is_gone_unless_ticked(editor, version):
    changeset = approved(editor, "evolving", delete(version(name=models.TextField()).objects.create(name="Old")))
    model = version(label=models.TextField())

    [item] = api.rollback(changeset, actor=editor).blocked
    assert ("The field name no longer exists" in item.reason, model.objects.count()) == (True, 0)
    api.rollback(changeset, actor=editor, restore=[item])
    assert model.objects.count() == 1
