"""The standing cast. Everyone but the outsider is in the default organization."""

import gc

import pytest
from django.contrib.auth import get_user_model

from inkover_staging.access import default_organization
from inkover_staging.models import Membership, Organization

pytest_plugins = ["tests.workers", "tests.model_server", "tests.browser"]

PASSWORD = "only-for-tests"


def member(name, role, organization):
    user = get_user_model().objects.create_user(name, password=PASSWORD, is_staff=True)
    Membership.objects.create(organization=organization, user=user, role=role)
    return user


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """Going over all that the suite has loaded would stop every thread for seconds, in whichever test it fell."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def organization(db):
    return default_organization()


@pytest.fixture
def elsewhere(db):
    return Organization.objects.create(slug="elsewhere", name="Elsewhere")


@pytest.fixture
def owner(organization):
    return member("owner", "owner", organization)


@pytest.fixture
def editor(organization):
    return member("editor", "editor", organization)


@pytest.fixture
def reviewer(organization):
    return member("reviewer", "reviewer", organization)


@pytest.fixture
def viewer(organization):
    return member("viewer", "viewer", organization)


@pytest.fixture
def outsider(elsewhere):
    return member("outsider", "owner", elsewhere)
