import io

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured
from django.urls import reverse

from inkover import api
from inkover_staging import errors
from inkover_staging.administration import set_role
from tests.interfaces.conftest import as_person
from tests.shop.models import Account


def roles(user):
    return dict(group.name.split(":") for group in user.groups.all())


@pytest.fixture(autouse=True)
def policy(settings):
    settings.INKOVER_ACCESS_POLICY = f"{__name__}.roles"


def grant(user, name):
    user.groups.set([Group.objects.get_or_create(name=name)[0]])


def test_the_policy_alone_gives_roles_and_its_tenants_become_organizations(owner, viewer, organization):
    grant(viewer, "acme:editor")
    acme = api.import_table(io.BytesIO(b"a\n1\n"), name="table", actor=viewer).dataset.organization
    Account.objects.bulk_create(
        [Account(name="Ours", organization=acme), Account(name="Not", organization=organization)]
    )
    assert (acme.slug, [record.live["name"] for record in api.read("accounts", actor=viewer)]) == ("acme", ["Ours"])
    with pytest.raises(errors.NotFound):
        api.read("products", actor=owner, organization="default")
    with pytest.raises(errors.NotAllowed):
        api.delete_table("table", actor=viewer)


def test_pages_and_tokens_follow_it_at_once(client, viewer):
    grant(viewer, "acme:owner")
    dataset, rest = api.import_table(io.BytesIO(b"a\n1\n"), name="table", actor=viewer).dataset, as_person(viewer)
    client.force_login(viewer)
    page = reverse("admin:inkover_export", args=[dataset.pk])
    assert (client.get(page).status_code, rest.get("datasets/table/").status_code) == (200, 200)
    members = reverse("admin:inkover_staging_organization_change", args=[dataset.organization_id])
    assert "access policy" in client.get(members).text
    with pytest.raises(errors.Conflict, match="access policy"):
        set_role(dataset.organization, "viewer", "viewer", actor=viewer)
    grant(viewer, "other:owner")
    assert client.get(page).status_code == 404
    assert rest.get("datasets/table/").status_code in (401, 404)


@pytest.mark.parametrize("name", ["acme:boss", "no slug:owner"])
def test_a_wrong_answer_gives_no_access(viewer, name):
    grant(viewer, name)
    with pytest.raises(ImproperlyConfigured, match="roles"):
        api.read("accounts", actor=viewer)
