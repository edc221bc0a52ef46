import pytest
from django.contrib.auth import get_user_model
from django.urls import reverse

from inkover import api
from inkover_staging import access, errors
from inkover_staging.administration import set_role


def test_an_owner_adds_promotes_and_removes(organization, owner):
    user = get_user_model().objects.create_user("new")
    for role in ("viewer", "owner", None):
        set_role(organization, "new", role, actor=owner)
        assert access.role_of(user, organization.pk) == role


def test_the_last_owner_who_can_act_stays_whoever_asks(organization, owner, editor, admin_user):
    set_role(organization, "editor", "owner", actor=owner)
    get_user_model().objects.filter(pk=editor.pk).update(is_active=False)
    for actor in (owner, admin_user):
        with pytest.raises(errors.Conflict, match="only owner"):
            set_role(organization, "owner", None, actor=actor)


def test_another_organizations_user_seems_not_to_exist(organization, owner, outsider, admin_user):
    def refusal(name, role):
        with pytest.raises(errors.InvalidInput) as caught:
            set_role(organization, name, role, actor=owner)
        return str(caught.value).replace(name, "")

    assert refusal("outsider", "viewer") == refusal("outsider", None) == refusal("nobody", "viewer")
    set_role(organization, "outsider", "viewer", actor=admin_user)
    set_role(organization, "outsider", "editor", actor=owner)
    assert access.role_of(outsider, organization.pk) == "editor"


def test_a_person_in_several_switches_and_the_choice_is_remembered(visit, organization, outsider, admin_user):
    set_role(organization, "outsider", "viewer", actor=admin_user)
    api.open_changeset(title="Theirs", actor=outsider, organization="elsewhere")
    page = visit(outsider, reverse("admin:inkover_home"))
    assert page.get_by_label("Organization").input_value() == "default"
    page.get_by_label("Organization").select_option("elsewhere")
    page.wait_for_url("**org=elsewhere*")
    for name in ("inkover_queue", "inkover_home"):
        page.goto(reverse(f"admin:{name}"))
        assert page.get_by_label("Organization").input_value() == "elsewhere"
