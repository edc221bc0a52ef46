import pytest
from rest_framework.test import APIClient

from inkover import api
from inkover_staging.models import Changeset, Membership
from inkover_staging.tokens import create_token
from tests.shop.models import Product
from tests.verbs import live, person_edits, staged, statuses, update


def rest(user, **options):
    return APIClient(headers={"Authorization": f"Bearer {create_token(actor=user, **options)}"})


def post(client, path, **body):
    return client.post(f"/api/v1/{path}", body, format="json")


@pytest.fixture
def lamp(db):
    return Product.objects.create(name="Lamp", price=10)


@pytest.fixture
def changeset(editor, lamp):
    return staged(editor, "products", update(lamp, price=1, name="Light"))


@pytest.mark.parametrize("path", ["changesets/{}/rollback/", "runs/77/rollback/"])
def test_approve_preview_and_roll_back(changeset, reviewer, lamp, path):
    Changeset.objects.update(run_number=77, closed_at=changeset.at)
    client, path = rest(reviewer), path.format(changeset.pk)

    assert client.post(f"/api/v1/changesets/{changeset.pk}/approve/").json()["counts"]["applied"] == 2
    person_edits(reviewer, lamp, name="Mine")
    preview = client.get(f"/api/v1/{path}").json()
    assert (preview["restored"][0]["after"], preview["kept"][0]["by"], live(lamp, "price")) == ("10.00", "reviewer", 1)

    receipt = post(client, path, token=preview["token"]).json()
    assert (receipt["restored"], live(lamp, "price", "name")) == (preview["restored"], (10, "Mine"))
    assert client.get(f"/api/v1/decisions/{receipt['decision']}/").json()["kept"] == preview["kept"]
    assert post(client, path.replace("rollback", "redo")).json()["counts"]["restored"] == 1


def test_an_outdated_preview_is_a_conflict(changeset, reviewer):
    response = post(rest(reviewer), f"changesets/{changeset.pk}/rollback/", token="1-0-0-abc")

    assert (response.status_code, response.json()["error"]["code"]) == (409, "preview_outdated")
    assert statuses(changeset) == ["pending"] * 2


def test_deciding_a_running_changeset_needs_the_listings_token(changeset, editor, lamp):
    Changeset.objects.update(run_number=1)
    client, path = rest(editor), f"changesets/{changeset.pk}/"
    listing = client.get(f"/api/v1/{path}proposals/?status=pending").json()
    api.stage(changeset, "products", [update(lamp, stock=5)], actor=editor)

    assert post(client, f"{path}approve/").status_code == 409
    assert post(client, f"{path}approve/", token=listing["token"]).status_code == 200
    assert (len(listing["results"]), statuses(changeset)) == (2, ["approved", "approved", "pending"])


def test_some_proposals_are_rejected_with_a_reason(changeset, reviewer):
    price = changeset.proposals.get(field="price")

    receipt = post(rest(reviewer), f"changesets/{changeset.pk}/reject/", proposals=[price.pk], reason="No").json()
    assert (receipt["counts"]["rejected"], receipt["remaining"][0]["field"]) == (1, "name")


@pytest.mark.parametrize("body", [{"proposal": [1]}, {"proposals": []}, {"proposals": [10**9]}, {"token": "x"}])
def test_a_wrong_request_decides_nothing(changeset, reviewer, body):
    response = post(rest(reviewer), f"changesets/{changeset.pk}/approve/", **body)

    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid")
    assert statuses(changeset) == ["pending"] * 2


@pytest.mark.parametrize("verb", ["approve", "reject", "rollback", "redo"])
def test_only_a_reviewer_of_the_tokens_organization_decides(changeset, viewer, outsider, reviewer, elsewhere, verb):
    Membership.objects.create(user=reviewer, organization=elsewhere, role="owner")
    clients = [APIClient(), rest(viewer), rest(outsider), rest(reviewer, organization=elsewhere)]

    assert [post(client, f"changesets/{changeset.pk}/{verb}/").status_code for client in clients] == [
        401,
        403,
        404,
        404,
    ]
    assert rest(outsider).get("/api/v1/changesets/").json() == {"results": [], "next": None}


def test_a_bare_post_from_djangos_test_client_has_no_body(changeset, reviewer, client):
    bearer = {"Authorization": f"Bearer {create_token(actor=reviewer)}"}

    assert client.post(f"/api/v1/changesets/{changeset.pk}/approve/", {"token": 0}, headers=bearer).status_code == 415
    assert client.post(f"/api/v1/changesets/{changeset.pk}/approve/", headers=bearer).json()["counts"]["applied"] == 2
