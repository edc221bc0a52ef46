"""What the pages of this app share."""

from collections.abc import Callable
from typing import Any

from django.db.models import Model
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern

from inkover_staging.admin.pages import PageAdmin


def number_in(form: QueryDict, name: str) -> int | None:
    return int(given[:18]) if (given := form.get(name, "")).isdecimal() else None


class PagesAdmin(PageAdmin):
    def route(self, pattern: str, view: Callable[..., Any], name: str, *, post: bool = False) -> URLPattern:
        return self.url(pattern, view, f"{self.opts.app_label}_{self.opts.model_name}_{name}", post=post)

    def page(self, request: HttpRequest, name: str, title: str, **context: Any) -> TemplateResponse:
        return self.render(request, f"inkover_agents/{name}", title, **context)

    def page_of(self, thing: Model) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:inkover_agents_{thing._meta.model_name}_change", thing.pk)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self.page_of(self.find(request, object_id))
