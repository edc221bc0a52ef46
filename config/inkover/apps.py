from importlib import import_module

from django.apps import AppConfig
from django.contrib import admin


class ServiceConfig(AppConfig):
    """The standalone service. A host project leaves it out, and so keeps its own Celery app and admin titles."""

    name = "inkover"

    def ready(self) -> None:
        import_module("inkover.celery")
        admin.site.site_header = admin.site.site_title = "Inkover"
        admin.site.index_title = "Home"
        admin.site.site_url = None
