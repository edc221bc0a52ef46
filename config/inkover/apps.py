from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.contrib import admin
from django.http import HttpRequest

MENU = ["inkover_approvals", "inkover_staging", "inkover_agents", "inkover_audit"]


class ServiceConfig(AppConfig):
    """The standalone service. A host project leaves it out, and so keeps its own Celery app and admin titles."""

    name = "inkover"

    def ready(self) -> None:
        import_module("inkover.celery")
        admin.site.site_header = admin.site.site_title = "Inkover"
        admin.site.index_title = "Home"
        admin.site.index_template = "admin/inkover/index.html"
        admin.site.site_url = None
        admin.site.get_app_list = _review_first  # type: ignore[method-assign]


def _review_first(request: HttpRequest, app_label: str | None = None) -> list[Any]:
    apps = admin.AdminSite.get_app_list(admin.site, request, app_label)
    return sorted(apps, key=lambda app: MENU.index(app["app_label"]) if app["app_label"] in MENU else len(MENU))
