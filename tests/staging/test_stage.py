from decimal import Decimal

import pytest

from inkover import api
from inkover_staging import changesets, datasets
from inkover_staging.errors import ChangesetClosed, InvalidInput, LimitReached, NotAllowed, NotFound
from inkover_staging.models import Table
from tests.shop.models import Account, Category, Product, Review
from tests.verbs import create, delete, live, staged, statuses, update


@pytest.fixture
def lamp(db):
    return Product.objects.create(name="Lamp", price="10.00", cost="secret-cost")


def test_a_staged_value_is_unconfirmed_and_live_data_is_untouched(editor, lamp):
    staged(editor, "products", update(lamp, price="9.9"))

    [record] = api.read("products", actor=editor)
    assert (record.key, record.live["price"], record.values["price"]) == (lamp.pk, Decimal(10), Decimal("9.90"))
    assert record.unconfirmed == {"price"}
    assert "cost" not in record.values
    assert live(lamp, "price") == 10


def test_the_newest_pending_value_shows(editor, lamp):
    staged(editor, "products", update(lamp, name="One"))
    staged(editor, "products", update(lamp, name="Two"))

    assert next(api.read("products", actor=editor)).values["name"] == "Two"


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"price": "cheap"}, "not a decimal"),
        ({"price": "NaN"}, "not a decimal"),
        ({"price": "1.999"}, "2 decimal places"),
        ({"price": "1e30"}, "digits"),
        ({"price": -1}, "greater than or equal to 0"),
        ({"stock": 1.5}, "not a whole number"),
        ({"stock": True}, "Expected a number"),
        ({"stock": 2**70}, "less than or equal"),
        ({"name": None}, "cannot be null"),
        ({"name": ""}, "cannot be blank"),
        ({"name": ["a"]}, "Expected text"),
        ({"name": "a\0b"}, "NUL"),
        ({"name": "\ud800"}, "cannot be stored"),
        ({"name": "x" * 51}, "at most 50"),
        ({"status": "LIVE"}, "'draft', 'live'"),
        ({"category": 999}, "no category with the key '999'"),
        ({"category": 2**70}, "too large"),
        ({"category": {"ref": "nobody"}}, "no category"),
        ({"tags": [999]}, "no tag"),
        ({"tags": 1}, "list of keys"),
        ({"cost": "1"}, "not a writable field"),
        ({"id": 5}, "not a writable field"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause_and_the_rest_goes_through(editor, lamp, values, words):
    changeset = staged(editor, "products", update(lamp, **values, sku="A1"))

    wrong, right = changeset.outcomes
    assert (wrong.status, right.status) == ("invalid", "pending")
    assert words in wrong.reason
    assert statuses(changeset) == ["pending"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("nonsense", "A change is an object"),
        ({"op": "merge"}, "op must be"),
        ({"key": 1}, "values must be"),
        ({"values": {"name": "x"}}, "key is missing"),
        ({"key": "abc", "values": {"name": "x"}}, "no key of products"),
        ({"key": 10**6, "values": {"name": "x"}}, "no record with the key"),
        ({"key": 1, "values": {"name": "x"}, "price": 1}, "no part 'price'"),
        ({"key": 1, "values": {"name": "x"}, "confidence": 7}, "from 0 to 1"),
        ({"key": 1, "values": {"name": "x"}, "seen": {"cost": "1"}}, "not a field"),
        ({"op": "create", "values": {"price": 1}}, "needs a value for name"),
        ({"op": "create", "key": 5, "values": {"name": "x"}}, "give it a ref"),
        ({"op": "delete", "key": 10**6}, "no record with the key"),
    ],
)
def test_a_malformed_change_is_refused(editor, change, words):
    [outcome] = staged(editor, "products", change).outcomes

    assert outcome.status == "invalid"
    assert words in outcome.reason


def test_a_value_equal_to_the_live_one_makes_no_proposal(editor, lamp):
    changeset = staged(editor, "products", update(lamp, price=10, tags=[], category=None))

    assert [outcome.status for outcome in changeset.outcomes] == ["unchanged"] * 3
    assert statuses(changeset) == []


@pytest.mark.parametrize("together", [True, False])
def test_the_same_thing_twice_makes_one_and_a_newer_value_supersedes(editor, lamp, together):
    changes = [
        update(lamp, name="A"),
        update(lamp, name="A"),
        update(lamp, name="B"),
        create(name="N"),
        create(name="N"),
    ]
    changeset = api.open_changeset(title="Twice", actor=editor)
    for batch in [changes] if together else [[change] for change in changes]:
        api.stage(changeset, "products", batch, actor=editor)

    assert statuses(changeset) == ["superseded", "pending", "pending"]
    assert changesets.counts(changeset) == {"pending": 2, "superseded": 1}


def test_staging_the_live_value_takes_back_an_earlier_one(editor, lamp):
    assert statuses(staged(editor, "products", update(lamp, name="A"), update(lamp, name="Lamp"))) == ["superseded"]


def test_a_proposal_remembers_the_value_that_was_read(editor, lamp):
    changeset = api.open_changeset(title="Read first", actor=editor)
    list(api.read("products", actor=editor, changeset=changeset))
    Product.objects.update(name="Changed", stock=4)
    api.stage(changeset, "products", [update(lamp, name="New", stock=9) | {"seen": {"stock": 2}}], actor=editor)

    assert dict(changeset.proposals.values_list("field", "seen")) == {"name": "Lamp", "stock": "2"}


def test_a_delete_shows_its_reach(editor, lamp):
    Review.objects.create(product=lamp, text="Bright")
    lamp.category = Category.objects.create(name="Light")
    lamp.save()

    assert staged(editor, "products", delete(lamp)).proposals.get().value == '{"deletes":{"reviews":1},"unlinks":{}}'
    assert '"unlinks":{"products":1}' in staged(editor, "categories", delete(lamp.category)).proposals.get().value


def test_a_filtered_manager_limits_what_is_read_and_staged(editor, lamp):
    assert list(api.read("live-products", actor=editor)) == []
    assert staged(editor, "live-products", update(lamp, price=1)).outcomes[0].status == "invalid"
    assert "may not be deleted" in staged(editor, "live-products", delete(lamp)).outcomes[0].reason


def test_an_organization_reads_and_links_only_its_own(editor, outsider, organization, elsewhere):
    mine = Account.objects.create(organization=organization, name="Mine")
    theirs = Account.objects.create(organization=elsewhere, name="Theirs")

    assert [record.key for record in api.read("accounts", actor=outsider)] == [theirs.pk]
    changeset = staged(editor, "accounts", update(theirs, name="x"), update(mine, parent=theirs.pk), delete(theirs))
    assert {outcome.status for outcome in changeset.outcomes} == {"invalid"}
    with pytest.raises(NotFound):
        api.stage(changeset, "accounts", [], actor=outsider)
    with pytest.raises(NotFound):
        api.read("products", actor=outsider)


def test_staging_needs_an_editor(editor, reviewer):
    changeset = api.open_changeset(title="Mine", actor=editor)

    for actor in (reviewer, None):
        with pytest.raises(NotAllowed):
            api.stage(changeset, "products", [], actor=actor)


def test_a_narrowed_dataset_has_fewer_rights_never_more(editor, lamp):
    products = datasets.find("products", actor=editor)
    narrow = products.narrowed(read=["name"], write=["price"])

    assert set(next(api.read(narrow, actor=editor)).values) == {"name", "price"}
    assert [o.status for o in staged(editor, narrow, update(lamp, name="x", price=1), delete(lamp)).outcomes] == [
        "invalid", "pending", "invalid",
    ]  # fmt: skip
    with pytest.raises(InvalidInput, match="no field 'cost'"):
        products.narrowed(read=["cost"])


def test_a_call_past_the_limit_stages_nothing(editor, lamp):
    changeset = api.open_changeset(title="Small", actor=editor, limit=1)

    with pytest.raises(LimitReached):
        api.stage(changeset, "products", [update(lamp, name="A", stock=1)], actor=editor)
    assert statuses(changeset) == []


def test_a_closed_changeset_takes_nothing(editor, lamp):
    changeset = api.open_changeset(title="Done", actor=editor)
    changesets.close(changeset.pk)

    with pytest.raises(ChangesetClosed):
        api.stage(changeset, "products", [update(lamp, name="A")], actor=editor)


def test_reading_goes_through_every_page(editor, monkeypatch):
    monkeypatch.setattr("inkover_staging.effective.PAGE", 2)
    products = Product.objects.bulk_create(Product(name=str(n)) for n in range(5))

    assert [record.key for record in api.read("products", actor=editor)] == [product.pk for product in products]


def test_a_dataset_and_its_ledger_follow_a_model_that_was_renamed(organization):
    table = datasets.datasets_in(organization)["products"].row.table
    Table.objects.filter(pk=table.pk).update(label="shop.formername")

    found = datasets.datasets_in(organization)["products"].row.table

    assert (found.pk, found.label) == (table.pk, table.label)


def test_an_outcome_is_superseded_however_much_later_in_the_call(editor, monkeypatch):
    monkeypatch.setattr("inkover_staging.stage.BATCH", 1)
    lamp = Product.objects.create(name="Lamp")
    changeset = staged(editor, "products", update(lamp, price=1), update(lamp, stock=1), update(lamp, price=2))
    assert [outcome.status for outcome in changeset.outcomes] == ["superseded", "pending", "pending"]
