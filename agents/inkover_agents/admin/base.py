"""What the pages of this app share."""

from collections.abc import Callable
from typing import Any

from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from inkover_staging.admin.pages import PageAdmin, attempt, holds

__all__ = ["PagesAdmin", "attempt", "holds"]


class PagesAdmin(PageAdmin):
    def route(self, pattern: str, view: Callable[..., HttpResponse], name: str, *, post: bool = False) -> URLPattern:
        view = self.admin_site.admin_view(require_POST(view) if post else view)
        return path(pattern, view, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def page(self, request: HttpRequest, name: str, title: str, **context: Any) -> TemplateResponse:
        return self.render(request, f"inkover_agents/{name}", title, **context)

    def page_of(self, thing: Model) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:inkover_agents_{thing._meta.model_name}_change", thing.pk)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self.page_of(self.find(request, object_id))
