"""What the pages of this app share."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from inkover_staging.admin.base import MemberAdmin, organizations
from inkover_staging.errors import InkoverError, NotAllowed, NotFound
from inkover_staging.models import Role


class PagesAdmin(MemberAdmin):
    def route(self, pattern: str, view: Callable[..., HttpResponse], name: str, *, post: bool = False) -> URLPattern:
        view = self.admin_site.admin_view(require_POST(view) if post else view)
        return path(pattern, view, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def find(self, request: HttpRequest, object_id: Any) -> Any:
        if (found := self.get_object(request, str(object_id))) is None:
            raise Http404
        return found

    def page(self, request: HttpRequest, name: str, title: str, **context: Any) -> TemplateResponse:
        request.current_app = self.admin_site.name
        shared = {**self.admin_site.each_context(request), "opts": self.opts, "title": title}
        return TemplateResponse(request, f"admin/inkover_agents/{name}.html", shared | context)

    def page_of(self, thing: Model) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:inkover_agents_{thing._meta.model_name}_change", thing.pk)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self.page_of(self.find(request, object_id))


def holds(request: HttpRequest, organization_id: int, role: Role) -> bool:
    return organizations(request, role).filter(pk=organization_id).exists()


def attempt(request: HttpRequest, verb: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a verb as the user. If it refuses, the next page says why, and this returns None."""
    try:
        return verb(*args, actor=request.user, **kwargs)
    except NotAllowed as error:
        raise PermissionDenied(str(error)) from None
    except NotFound:
        raise Http404 from None
    except InkoverError as error:
        messages.error(request, str(error))
        return None
