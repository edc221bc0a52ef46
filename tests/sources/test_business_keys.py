import pytest

from inkover import api
from inkover_staging.registry import InvalidRegistration
from tests.interfaces.conftest import as_person
from tests.shop.models import Product
from tests.sources import papers
from tests.verbs import approved, create, staged

pytestmark = pytest.mark.sources

ACME = {"party": "Ärzte Ltd", "date": "2024-05-03"}


@pytest.fixture(autouse=True)
def table(owner):
    return papers.table(owner)


def outcomes(actor, *changes):
    return [outcome.status for outcome in staged(actor, "contracts", *changes).outcomes]


def test_a_record_that_exists_or_waits_is_not_staged_again(owner):
    assert outcomes(owner, create(party=" OLD FRIENDS ltd", date="2020-01-01")) == ["unchanged"]
    assert outcomes(owner, create(party="Old\xa0Friends\n Ltd", date="2020-01-01")) == ["unchanged"]
    assert outcomes(owner, create("a", **ACME), create("b", **ACME, amount=2)) == ["pending", "unchanged"]
    assert outcomes(owner, create(**ACME, amount=3), create(**ACME | {"date": "2025-01-01"})) == [
        "unchanged",
        "pending",
    ]
    assert outcomes(owner, create(party="Same", amount=1), create(party="Same", amount=2)) == ["pending", "pending"]


def test_a_rejected_record_stays_rejected_whatever_its_other_values(owner):
    api.reject(staged(owner, "contracts", create(**ACME, amount=1)), reason="A draft.", actor=owner)
    [outcome] = staged(owner, "contracts", create("other", **ACME, amount=2)).outcomes
    assert outcome.status == "rejected" and outcome.reason.endswith("A draft.")


def test_a_record_whose_key_a_person_corrected_is_still_known(owner):
    changeset = staged(owner, "contracts", create(**ACME))
    api.correct(changeset.proposals.get(), {"party": "Ärzte Limited"}, actor=owner)
    assert outcomes(owner, create(**ACME), create(**ACME | {"party": "ärzte limited"})) == ["unchanged"] * 2


def test_a_rolled_back_cancelled_or_amended_create_frees_its_key(owner):
    api.rollback(approved(owner, "contracts", create(**ACME)), actor=owner)
    staged(owner, "contracts", create("a", **ACME), {"op": "delete", "key": "new:a"})
    amended = staged(owner, "contracts", create("a", **ACME))
    api.stage(amended, "contracts", [{"key": "new:a", "values": {"party": "Other"}}], actor=owner)
    assert outcomes(owner, create(**ACME), create(**ACME | {"party": "Other"})) == ["pending", "unchanged"]


def test_approval_blocks_what_has_become_a_duplicate(owner):
    api.set_business_key("contracts", [], actor=owner)
    changeset = staged(owner, "contracts", create("a", **ACME), create("b", **ACME))
    as_person(owner).send("datasets/contracts/business-key/", columns=list(ACME))
    receipt = api.approve(changeset, actor=owner)
    assert len(receipt.applied) == 1 and "already has a record with this party and date" in receipt.blocked[0].reason


def test_the_key_follows_a_renamed_column(owner):
    staged(owner, "contracts", create(**ACME))
    api.change_column("contracts", "party", name="supplier", actor=owner)
    assert outcomes(owner, create(supplier=ACME["party"], date=ACME["date"], amount=1)) == ["unchanged"]


def test_a_key_is_made_of_writable_fields(owner):
    with pytest.raises(InvalidRegistration, match="business_key"):
        api.register(Product, name="keyed", writable=["name"], hidden=["cost"], business_key=["cost"])
    with pytest.raises(api.InkoverError, match="'cost' cannot be in the business key"):
        api.set_business_key("products", ["cost"], actor=owner)
