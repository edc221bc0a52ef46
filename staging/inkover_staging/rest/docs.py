"""The schema, and Swagger UI over it. They hold no data, so they need no login. Nothing comes from another host."""

from functools import cache
from importlib.resources import files
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, include, path
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

ASSETS = {"swagger-ui.css": "text/css", "swagger-ui-bundle.js": "text/javascript"}


def urls(described: list[Any]) -> list[URLPattern]:
    @cache
    def generated() -> dict[str, Any]:
        from inkover_staging.rest import openapi  # Most processes never need it.

        return openapi.generate([path("api/v1/", include(described))])

    @require_safe
    def schema(request: HttpRequest) -> HttpResponse:
        root = request.path.removesuffix("/api/v1/schema/")  # A host may include these anywhere.
        return JsonResponse(generated() | ({"servers": [{"url": root}]} if root else {}))

    return [
        path("schema/", schema, name="schema"),
        path("docs/", page, name="docs"),
        *(path(f"docs/{name}", asset, {"name": name}, name="docs-asset") for name in ASSETS),
    ]


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "inkover/api_docs.html")


@require_safe
@cache_control(public=True, max_age=86400)
def asset(request: HttpRequest, name: str) -> HttpResponse:
    """Straight from its package, which a host then need not add to INSTALLED_APPS."""
    folder = files("drf_spectacular_sidecar") / "static/drf_spectacular_sidecar/swagger-ui-dist"
    return HttpResponse((folder / name).read_bytes(), content_type=f"{ASSETS[name]}; charset=utf-8")
