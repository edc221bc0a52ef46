import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction

from inkover import api
from inkover_staging import fence
from inkover_staging.errors import NotAllowed
from tests.shop.models import Product, Restaurant, Tag
from tests.verbs import staged, statuses, update


def raw(statement):
    return lambda lamp: connection.cursor().execute(statement)


WRITES = {
    "save": lambda lamp: lamp.save(),
    "update": lambda lamp: Product.objects.update(name="x"),
    "bulk create": lambda lamp: Product.objects.bulk_create([Product()]),
    "delete": lambda lamp: lamp.delete(),
    "link": lambda lamp: lamp.tags.add(1),
    "child": lambda lamp: Restaurant.objects.create(),
    "sql": raw("/* note */ update\n  SHOP_PRODUCT set name = 'x'"),
    "sql in a with": raw("WITH one AS (SELECT 1) DELETE FROM shop_product"),
    "imported table": raw('DROP TABLE "inkover_data_0123"'),
}


@pytest.mark.parametrize("write", WRITES)
def test_inside_a_run_no_dataset_can_be_written(db, write):
    lamp = Product.objects.create(name="Lamp")

    with pytest.raises(NotAllowed, match="stage the change"), transaction.atomic(), fence.fenced():
        WRITES[write](lamp)
    assert list(Product.objects.values_list("name", flat=True)) == ["Lamp"]


def test_inside_a_run_reading_staging_and_other_tables_work(editor):
    lamp = Product.objects.create(name="UPDATE shop_product")

    with fence.fenced():
        connection.cursor().execute("SELECT 'UPDATE shop_product'")
        assert Product.objects.select_for_update().get(name=lamp.name) == lamp
        assert statuses(staged(editor, "products", update(lamp, name="DELETE FROM shop_product"))) == ["pending"]
        Group.objects.create(name="Not a dataset")
    Tag.objects.create(name="Outside the run")


def test_a_read_tool_writes_nothing_but_what_it_read(editor):
    Product.objects.create(name="Lamp")
    changeset = api.open_changeset(title="Run", actor=editor)

    with fence.fenced(read_only=True):
        assert len(list(api.read("products", actor=editor, changeset=changeset))) == changeset.readings.count() == 1
        with pytest.raises(NotAllowed, match="read tool"), transaction.atomic(), fence.fenced():
            Group.objects.create(name="x")
