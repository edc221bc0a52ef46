"""Pages of Inkover's own inside the admin: their routes, their organization, and what a refusal looks like."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import dateformat, timezone
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from inkover_staging.admin.base import MemberAdmin, organizations
from inkover_staging.errors import InkoverError, NotAllowed, NotFound
from inkover_staging.models import Organization, Role

REMEMBERED = "inkover_organization"


class PageAdmin(MemberAdmin):
    change_list_template = "admin/inkover/list.html"
    when_empty = "Nothing yet."

    class Media:
        css = {"all": ["inkover/inkover.css"]}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title} | (extra_context or {}))

    def url(self, pattern: str, view: Callable[..., Any], name: str, *, post: bool = False) -> URLPattern:
        """Each verb has its own transaction, so a host's ATOMIC_REQUESTS would only hold its locks for longer."""
        guarded = self.admin_site.admin_view(_refusing(require_POST(view) if post else view))
        return path(pattern, transaction.non_atomic_requests(guarded), name=name)

    def find(self, request: HttpRequest, object_id: Any) -> Any:
        if (found := self.get_object(request, str(object_id))) is None:
            raise Http404
        return found

    def render(self, request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
        request.current_app = self.admin_site.name
        shared = {**self.admin_site.each_context(request), "opts": self.opts, "title": title, "request": request}
        return TemplateResponse(request, f"admin/{template}.html", shared | context)


def _refusing(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def answer(*args: Any, **kwargs: Any) -> Any:
        try:
            return view(*args, **kwargs)
        except NotAllowed as error:
            raise PermissionDenied(str(error)) from None
        except NotFound:
            raise Http404 from None

    return answer


def spelled(moment: datetime) -> str:
    """For a column of a list, as the other pages write it."""
    return dateformat.format(timezone.localtime(moment) if timezone.is_aware(moment) else moment, "j M Y, H:i")


def holds(request: HttpRequest, organization_id: int, role: Role) -> bool:
    return organizations(request, role).filter(pk=organization_id).exists()


def attempt(request: HttpRequest, verb: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a verb as the user. If it refuses, the next page says why, and this returns None."""
    try:
        return _refusing(verb)(*args, actor=request.user, **kwargs)
    except InkoverError as error:
        messages.error(request, str(error))
        return None


def chosen_organization(request: HttpRequest) -> tuple[Organization, list[Organization]]:
    """The one named by `?org=`, else the one last named, else the first; and all that the user may choose from."""
    mine = sorted(organizations(request), key=lambda one: (one.slug != Organization.DEFAULT, one.name))
    by_slug, named = {one.slug: one for one in mine}, request.GET.get("org")
    if not mine or (named and named not in by_slug):
        raise Http404
    if named and len(mine) > 1 and request.session.get(REMEMBERED) != named:
        request.session[REMEMBERED] = named
    return by_slug.get(named or request.session.get(REMEMBERED, ""), mine[0]), mine
