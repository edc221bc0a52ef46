"""The verbs that say who may do what: organizations, roles, and a dataset's rules."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.dispatch import receiver

from inkover_audit.log import Actor, EventType
from inkover_staging import access, changesets, datasets, fence, registry
from inkover_staging.changes import explain
from inkover_staging.commands import OPERATOR
from inkover_staging.errors import Conflict, InvalidInput, NotAllowed
from inkover_staging.models import Dataset, Membership, Organization, Role
from inkover_staging.signals import column_renamed

CREATED = EventType("organization.created", "Created an organization")
RENAMED = EventType("organization.renamed", "Renamed an organization")
ROLE_SET = EventType("membership.set", "Gave a role")
ROLE_TAKEN = EventType("membership.removed", "Removed a member")
FOUR_EYES_SET = EventType("dataset.four_eyes_set", "Switched four eyes on or off")
BUSINESS_KEY_SET = EventType("dataset.business_key_set", "Set a business key")


def _save(organization: Organization, event: EventType, actor: Actor) -> Organization:
    try:
        organization.full_clean()
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    with transaction.atomic():
        organization.save(update_fields=["name"] if organization.pk else None)
        event.record(organization, actor=actor, organization_id=organization.pk)
    return organization


def create_organization(*, slug: str, name: str, actor: Actor) -> Organization:
    fence.refuse_inside_run("create an organization")
    access.organizations_of(actor)
    if not getattr(actor, "is_superuser", False):
        raise NotAllowed("Only a superuser may create an organization.")
    return _save(Organization(slug=slug, name=name), CREATED, actor)


def rename_organization(organization: Organization, name: str, *, actor: Actor) -> Organization:
    fence.refuse_inside_run("rename an organization")
    access.require(actor, organization.pk, Role.OWNER)
    organization.name = name
    return _save(organization, RENAMED, actor)


def set_role(organization: Organization, username: str, role: str | None, *, actor: Actor) -> Actor:
    """Give a user a role, or with None take it away. Returns the user."""
    fence.refuse_inside_run("give a role")
    access.require(actor, organization.pk, Role.OWNER)
    if role is not None and role not in Role.values:
        raise InvalidInput(f"A role is one of: {', '.join(Role.values)}.")
    if access.policy():
        raise Conflict("Roles come from this project's own access policy, and are changed there.")
    user = _known_user(username, actor)
    with transaction.atomic():
        changesets.tick(organization.pk)  # Two owners who remove each other take turns.
        access.require(actor, organization.pk, Role.OWNER)
        members = {member.user_id: member for member in organization.memberships.select_related("user")}
        owners = [pk for pk, member in members.items() if member.role == Role.OWNER and _can_act(member.user)]
        if owners == [user.pk] and role != Role.OWNER:
            raise Conflict(f"{username} is the only owner. Make someone else an owner first.")
        member = members.get(user.pk) or Membership(organization=organization, user=user)
        if (member.role or None) != role:
            vars(member)["_history_user"] = actor
            about = {"user": username, "role": role, "was": member.role or None}
            if role:
                member.role = role
                member.save()
            else:
                member.delete()
            (ROLE_SET if role else ROLE_TAKEN).record(
                organization, actor=actor, organization_id=organization.pk, **about
            )
    return user


def _known_user(username: str, actor: Actor) -> Actor:
    """A user whom the actor may know of: one in no organization, or in one of theirs. The rest seem not to exist."""
    model = get_user_model()
    users = model._default_manager.filter(**{model.USERNAME_FIELD: username})
    if not getattr(actor, "is_superuser", False):
        shared = Q(inkover_memberships__organization__in=access.organizations_of(actor).values("pk"))
        users = users.filter(shared | Q(inkover_memberships=None))
    if (user := users.first()) is None:
        raise InvalidInput(
            f"There is no user {username!r} whom you can add. They need an account first; if they are in another "
            "organization, ask a superuser."
        )
    return user


def _can_act(user: Actor) -> bool:
    """The user whom commands act as is an owner too, but nobody can log in as it."""
    return user.is_active and user.get_username() != OPERATOR


def set_four_eyes(dataset: Dataset, on: bool, *, actor: Actor) -> None:
    fence.refuse_inside_run("change a dataset's rules")
    access.require(actor, dataset.organization_id, Role.OWNER)
    with transaction.atomic():
        if Dataset.objects.filter(pk=dataset.pk).exclude(four_eyes=on).update(four_eyes=on):
            FOUR_EYES_SET.record(dataset, actor=actor, organization_id=dataset.organization_id, four_eyes=on)


def set_business_key(
    dataset: str | datasets.BoundDataset,
    fields: Iterable[str],
    *,
    actor: Actor,
    organization: Organization | str | None = None,
) -> datasets.BoundDataset:
    """Say which fields make two records the same. With none, the dataset has no business key."""
    fence.refuse_inside_run("change a dataset's rules")
    bound = datasets.find(dataset, actor=actor, organization=organization, role=Role.EDITOR)
    if bound.registration.business_key:
        raise Conflict(f"The business key of {bound.name} is set in code, where the dataset is registered.")
    names, known = list(dict.fromkeys([fields] if isinstance(fields, str) else fields)), identifying(bound)
    if unknown := [name for name in names if name not in known]:
        raise InvalidInput(f"{unknown[0]!r:.120} cannot be in the business key. These can: {', '.join(known)}.")
    with transaction.atomic():
        changesets.tick(bound.row.organization_id)
        datasets.require_current(bound)
        bound.row.business_key = names
        bound.row.save(update_fields=["business_key"])
        BUSINESS_KEY_SET.record(bound.row, actor=actor, organization_id=bound.row.organization_id, fields=names)
    return datasets.bind(bound.row)


def identifying(dataset: datasets.BoundDataset) -> list[str]:
    return [name for name, column in dataset.writable.items() if registry.can_identify(column.field)]


@receiver(column_renamed)
def follow_column(*, dataset: Dataset, old: str, new: str, **kwargs: Any) -> None:
    row = Dataset.objects.filter(pk=dataset.pk)
    dataset.business_key = [new if name == old else name for name in row.values_list("business_key", flat=True).get()]
    row.update(business_key=dataset.business_key)
