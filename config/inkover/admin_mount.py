"""The admin site, for a project that has not mounted it."""

from typing import Any

from django.contrib import admin
from django.urls import URLResolver, get_resolver, path
from django.urls.resolvers import RoutePattern


class _AdminUnlessMounted:
    @property
    def urlpatterns(self) -> list[URLResolver]:
        """Django asks on first use, when the project's own patterns are complete."""
        return [] if self._mounted_in(get_resolver()) else [path("admin/", admin.site.urls)]

    def _mounted_in(self, resolver: Any) -> bool:
        if not isinstance(resolver, URLResolver) or resolver.urlconf_name is self:
            return False
        return resolver.namespace == admin.site.name or any(map(self._mounted_in, resolver.url_patterns))


def admin_unless_mounted() -> URLResolver:
    urlconf: Any = _AdminUnlessMounted()
    return URLResolver(RoutePattern(""), urlconf)
