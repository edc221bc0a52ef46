"""Who may do what, in which organization."""

import re
from collections.abc import Mapping

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from inkover_audit.log import Actor
from inkover_staging.errors import InvalidInput, NotAllowed, NotFound
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Membership, Organization, Role


def default_organization(using: str | None = None) -> Organization:
    return Organization.objects.using(using).get_or_create(slug=Organization.DEFAULT, defaults={"name": "Default"})[0]


def _check_actor(actor: Actor) -> None:
    if getattr(actor, "pk", None) is None or not getattr(actor, "is_authenticated", False):
        raise NotAllowed("This needs an actor: pass the user on whose behalf it is done.")
    if not actor.is_active:
        raise NotAllowed(f"The user {actor.get_username()} is not active.")


def _at_least(role: Role) -> list[str]:
    return Role.values[Role.values.index(role) :]


def policy() -> str | None:
    """The path of the host's own function that gives a user's roles. With one, memberships count for nothing."""
    return getattr(settings, "INKOVER_ACCESS_POLICY", None)


def _granted(actor: Actor, path: str) -> dict[int, str]:
    """The policy's roles by organization id. A tenant gets its organization when it is first named."""
    roles = import_string(path)(actor)
    if not isinstance(roles, Mapping) or not all(role in Role.values for role in roles.values()):
        raise ImproperlyConfigured(f"{path} must return a dict from slugs to one of: {', '.join(Role.values)}.")
    roles = {str(slug): role for slug, role in roles.items()}
    known = dict(Organization.objects.filter(slug__in=roles).values_list("slug", "pk"))
    for slug in roles.keys() - known.keys():
        if not re.fullmatch(r"[-\w]{1,50}", slug, re.ASCII):
            raise ImproperlyConfigured(f"{path} gave {slug!r}. A slug is up to 50 letters, digits, - and _.")
        with bookkeeping():
            known[slug] = Organization.objects.get_or_create(slug=slug, defaults={"name": slug})[0].pk
    return {known[slug]: role for slug, role in roles.items()}


def organizations_of(actor: Actor, role: Role = Role.VIEWER) -> QuerySet[Organization]:
    """The organizations in which the actor holds this role or a higher one."""
    _check_actor(actor)
    if getattr(actor, "is_superuser", False):
        return Organization.objects.all()
    if path := policy():
        return Organization.objects.filter(
            pk__in=[pk for pk, held in _granted(actor, path).items() if held in _at_least(role)]
        )
    return Organization.objects.filter(memberships__user=actor.pk, memberships__role__in=_at_least(role))


def role_of(actor: Actor, organization_id: int) -> Role | None:
    _check_actor(actor)
    if getattr(actor, "is_superuser", False):
        return Role.OWNER
    held = Membership.objects.filter(user=actor.pk, organization=organization_id).values_list("role", flat=True)
    role = _granted(actor, path).get(organization_id) if (path := policy()) else held.first()
    return Role(role) if role else None


def require(actor: Actor, organization_id: int, role: Role) -> None:
    """Refuse an actor without the role. An outsider learns nothing, not even that the thing exists."""
    held = role_of(actor, organization_id)
    if held is None:
        raise NotFound("Not found.")
    if held not in _at_least(role):
        raise NotAllowed(f"This needs the role {role}; {actor.get_username()} has the role {held}.")


def organization_for(actor: Actor, organization: Organization | str | None, role: Role) -> Organization:
    """The organization that a call means: the one given, else `default`, else the actor's only one."""
    mine = organizations_of(actor)
    if isinstance(organization, str):
        found = mine.filter(slug=organization).first()
        if found is None:
            raise NotFound(f"There is no organization {organization!r}.")
    elif (found := organization or mine.filter(slug=Organization.DEFAULT).first()) is None:
        candidates = list(mine[:2])
        if not candidates:
            raise NotFound(f"{actor.get_username()} is not a member of any organization.")
        if len(candidates) > 1:
            raise InvalidInput(f"{actor.get_username()} is in several organizations: say which one.")
        found = candidates[0]
    require(actor, found.pk, role)
    return found
