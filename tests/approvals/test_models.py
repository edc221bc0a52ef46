"""Every kind of field, key and model."""

import datetime
import uuid
from decimal import Decimal

import pytest
from django.db import connection, models
from django.db.models import signals

from inkover import api
from inkover_staging import registry
from inkover_staging.shapes import shape_of
from tests.approvals.test_constraints import there_and_back
from tests.shop.models import Country, Everything, Place, Product, Rate, Restaurant
from tests.verbs import approved, create, delete, live, person_edits, staged, statuses, update

UTC = datetime.UTC
VALUES = {
    "text": [" a\tb\r\n'\"\\N {} 雪 ", "NULL", ""],
    "integer": [2**63 - 1, -(2**63), 0],
    "positive": [32767, 0, 1],
    "real": [0.1 + 0.2, 5e-324, -1.7976931348623157e308],
    "decimal": [Decimal("1234567.00000001"), Decimal("-0.00000001"), Decimal(0)],
    "boolean": [True, False, True],
    "date": [datetime.date(1, 1, 1), datetime.date(9999, 12, 31), datetime.date(2024, 2, 29)],
    "time": [datetime.time(23, 59, 59, 999999), datetime.time(0), datetime.time(1, 2, 3, 4)],
    "moment": [datetime.datetime(2024, 10, 27, 1, 30, 0, n, UTC) for n in (1, 0, 999999)],
    "duration": [datetime.timedelta(days=-1, microseconds=1), datetime.timedelta(0), datetime.timedelta(days=99999)],
    "token": [uuid.UUID(int=0), uuid.UUID(int=2**128 - 1), uuid.UUID(int=12345)],
    "data": [{"b": [1, 1.0, 1e-7, None, "\\"], "a": {"雪": True}}, "null", [10**30, 1e20]],
    "blob": [bytes(range(256)), b"\0", b"abc"],
    "address": ["2001:db8::1", "192.0.2.1", "::ffff:192.0.2.1"],
    "email": ["a@example.com", "B@example.com", ""],
    "url": ["https://example.com/?a=b&c", "https://example.org", ""],
}
ROWS = [{name: values[n] for name, values in VALUES.items()} for n in range(3)] + [dict.fromkeys(VALUES)]


@pytest.fixture(params=["set-based", "save"])
def either_way(request):
    def receiver(**kwargs):
        pass

    if request.param == "save":
        signals.post_save.connect(receiver, Everything)
    yield
    signals.post_save.disconnect(receiver, Everything)


def stored():
    return {row.pop("id"): row for row in Everything.objects.values("id", *VALUES)}


@pytest.mark.parametrize("copies", [1, 25])
def test_every_type_round_trips_exactly(editor, either_way, copies):
    pairs = [(ROWS[n - 1], ROWS[n]) for n in range(4)] * copies
    records = Everything.objects.bulk_create(Everything(**old) for old, _ in pairs)
    before = stored()
    changeset = approved(editor, "everything", *(update(r, **new) for r, (_, new) in zip(records, pairs, strict=True)))

    assert stored() == {record.pk: new for record, (_, new) in zip(records, pairs, strict=True)}
    assert set(api.rollback(changeset, actor=editor).counts()) == {"restored"}
    assert stored() == before
    api.rollback(approved(editor, "everything", *map(delete, records)), actor=editor)
    assert stored() == before


def test_every_type_can_be_created_and_staged_from_its_json(editor, either_way):
    changeset = approved(editor, "everything", *(create(**row) for row in ROWS))
    assert sorted(map(repr, (row["token"] for row in stored().values()))) == sorted(repr(row["token"]) for row in ROWS)

    again = [
        {"key": r.key, "values": {n: r.as_json()[n] for n in VALUES}} for r in api.read("everything", actor=editor)
    ]
    assert {outcome.status for outcome in staged(editor, "everything", *again).outcomes} == {"unchanged"}
    assert api.rollback(changeset, actor=editor).counts() == {"restored": 4}


def test_jsons_null_is_not_the_databases(editor, either_way):
    record = Everything.objects.create(data=models.Value(None, models.JSONField()))

    api.rollback(approved(editor, "everything", update(record, data={"a": 1})), actor=editor)
    assert Everything.objects.filter(data__isnull=False, data=None).exists()


def test_a_number_is_never_rounded_by_the_database(editor):
    record, long = Everything.objects.create(), Decimal("1234567890123456.12345678")
    changeset = approved(editor, "everything", update(record, decimal=long))

    if connection.vendor == "sqlite":
        assert "15 significant digits" in changeset.outcomes[0].reason
    else:
        assert live(record, "decimal") == long


def test_text_and_composite_keys(editor):
    odd = Country.objects.create(code='new:"a,b\\', name="Odd")
    rate = Rate.objects.create(country=odd, day=datetime.date(2024, 1, 1))
    gone = Rate.objects.create(country=Country.objects.create(code="G"), day=datetime.date(2024, 1, 1))
    changeset = staged(
        editor, "countries", update(odd, name="Even"), create(code="N", name="New"), delete(gone.country)
    )
    changes = [update(rate, percent=5), create(country="N", day="2024-01-02", percent=7)]
    api.stage(changeset, "rates", changes, actor=editor)

    there_and_back(editor, changeset, 5)
    assert [(r.key, r.values["percent"]) for r in api.read("rates", actor=editor) if r.key[0] == "N"] == [
        (("N", datetime.date(2024, 1, 2)), 7)
    ]


def test_links_that_go_both_ways(editor):
    one, two, three = Country.objects.bulk_create(Country(code=code, name=code) for code in "ABC")
    three.neighbours.add(one)
    changes = [update(two, neighbours=["A"]), create(code="D", name="D", neighbours=["A"]), delete(three)]

    there_and_back(editor, staged(editor, "countries", *changes), 3)


def test_an_inherited_model_is_one_record_with_its_parent(editor):
    kept, gone, as_place = (Restaurant.objects.create(name=name, stars=1) for name in "abc")
    changeset = staged(
        editor, "restaurants", update(kept, name="A", stars=2), create(name="New", stars=3), delete(gone)
    )
    api.stage(changeset, "places", [delete(as_place)], actor=editor)

    there_and_back(editor, changeset, 5)
    assert statuses(staged(editor, "places", update(kept, name="Other"))) == ["overruled"]
    person_edits(editor, Place.objects.get(pk=kept.pk), name="Mine")
    assert [item.by for item in api.rollback(changeset, actor=editor).kept] == ["editor"]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (Everything, {"writable": ["file"]}, "Everything.file cannot be writable: a file"),
        (Everything, {"writable": ["double"]}, "double cannot be writable: the database generates"),
        (Product, {"writable": ["updated"]}, "updated cannot be writable"),
        (Product, {"writable": ["id"]}, "id cannot be writable"),
        (Product, {"writable": ["reviews"]}, "not stored in this model"),
        (Product, {"writable": ["cost"], "hidden": ["cost"]}, "it is hidden"),
        (Product, {"writable": ["prize"]}, "no field named 'prize'"),
        (Product, {"writable": "price"}, "list of field names"),
        (Product, {"changing": ["price"]}, "not as writable"),
        (Product, {"organization_field": "tags"}, "not to many"),
        (Product, {"name": "products"}, "already registered"),
        (Product, {"name": "no spaces"}, "only letters"),
    ],
)
def test_what_cannot_be_made_safe_is_refused_by_name(model, options, words):
    with pytest.raises(api.InkoverError, match=words):
        api.register(model, **{"name": "refused", **options})
    assert "refused" not in registry.registered()


def test_a_field_that_a_migration_removed_is_blocked_by_name(goods, editor, monkeypatch):
    applied = approved(editor, goods.name, update(goods.lamp, stock=1, price=1))
    waiting = staged(editor, goods.name, update(goods.desk, stock=1))
    monkeypatch.delitem(shape_of(goods.model).columns, "stock")

    for receipt in (api.rollback(applied, actor=editor), api.approve(waiting, actor=editor)):
        assert receipt.blocked[0].reason.startswith("The field stock no longer exists")
    assert live(goods.lamp, "price") == 10


def test_a_dataset_that_is_no_longer_registered_is_blocked_by_name(goods, editor, monkeypatch):
    waiting = staged(editor, goods.name, update(goods.desk, stock=1))
    monkeypatch.delitem(registry._registered, goods.name)

    assert goods.name in api.approve(waiting, actor=editor).blocked[0].reason
