"""The admin site, for a project that has not mounted it."""

from functools import lru_cache
from typing import Any

from django.contrib import admin
from django.urls import URLResolver, get_resolver, path
from django.urls.resolvers import RoutePattern


class AdminUnlessMounted(URLResolver):
    def __init__(self) -> None:
        super().__init__(RoutePattern(""), __name__)

    @property
    def url_patterns(self) -> Any:
        """Django asks on first use, when the project's own patterns are complete."""
        return _patterns_beside(get_resolver())


@lru_cache(maxsize=1)
def _patterns_beside(root: URLResolver) -> list[URLResolver]:
    return [] if _has_admin(root) else [path("admin/", admin.site.urls)]


def _has_admin(resolver: Any) -> bool:
    if not isinstance(resolver, URLResolver) or isinstance(resolver, AdminUnlessMounted):
        return False
    return resolver.namespace == admin.site.name or any(map(_has_admin, resolver.url_patterns))
