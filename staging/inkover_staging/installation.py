"""What a project has to have for Inkover to work, and the system checks that name what it lacks."""

from typing import Any

from celery import current_app
from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.template import TemplateDoesNotExist, loader
from django.urls import NoReverseMatch, reverse
from django.utils.module_loading import import_string
from kombu.transport import TRANSPORT_ALIASES

from inkover_staging.tasks import TICK_SECONDS, tick

APPS = (
    *("inkover_audit", "inkover_staging", "inkover_approvals", "inkover_agents"),
    *("django.contrib.admin", "django.contrib.auth", "django.contrib.contenttypes"),
)

Problems = list[checks.CheckMessage]


class InkoverConfig(AppConfig):
    default_auto_field = "django.db.models.BigAutoField"

    def import_models(self) -> None:
        """Without one of the apps, importing models fails before any system check can say why."""
        if missing := [name for name in APPS if self.apps and not self.apps.is_installed(name)]:
            raise ImproperlyConfigured(f"Inkover also needs {', '.join(map(repr, missing))} in INSTALLED_APPS.")
        super().import_models()
        for model in self.models.values():  # django-simple-history names a module from which `shell` cannot import it.
            model.__module__ = getattr(model, "instance_type", model).__module__


def mend_redis_transport() -> None:
    """Make `redis://` mean the transport that outlives a restart of Redis, unless the project has put its own there."""
    for scheme in ("redis", "rediss"):
        if TRANSPORT_ALIASES[scheme] == "kombu.transport.redis:Transport":
            TRANSPORT_ALIASES[scheme] = "inkover_staging.redis_broker:Transport"


def _is_mounted(name: str) -> bool:
    try:
        return bool(getattr(settings, "ROOT_URLCONF", None) and reverse(name))
    except NoReverseMatch:
        return False


def check_pages(**kwargs: Any) -> Problems:
    problems: Problems = []
    if not _is_mounted("inkover-healthz"):
        hint = 'Add path("", include("inkover.urls")) to urlpatterns, with no namespace.'
        problems.append(checks.Warning("Inkover's URLs are not included.", hint, id="inkover.W002"))
    elif not _is_mounted("admin:inkover_queue"):
        hint = "They are on django.contrib.admin.site. Make a site of your own the default one, with `default_site`."
        problems.append(checks.Warning("The admin does not have Inkover's pages.", hint, id="inkover.W003"))
    try:
        loader.get_template("admin/inkover/page.html")
    except TemplateDoesNotExist:
        hint = 'Set "APP_DIRS": True in TEMPLATES, or add the app_directories loader.'
        problems.append(checks.Error("Inkover's templates cannot be found.", hint, id="inkover.E003"))
    return problems


def check_celery(**kwargs: Any) -> Problems:
    conf = current_app.conf
    if not (conf.broker_url or conf.broker_write_url):
        hint = "Import your Celery app in the project's __init__.py, and set CELERY_BROKER_URL."
        return [checks.Warning("There is no Celery app with a broker, so no run will start.", hint, id="inkover.W004")]
    if not any(entry.get("task") == tick.name for entry in conf.beat_schedule.values()):
        message = "Celery beat does not send Inkover's tick, so no schedule fires and no lost run resumes."
        hint = f'Add {{"task": "{tick.name}", "schedule": {TICK_SECONDS}}} to CELERY_BEAT_SCHEDULE.'
        return [checks.Warning(message, hint, id="inkover.W005")]
    return []


def check_policy(**kwargs: Any) -> Problems:
    try:
        if path := getattr(settings, "INKOVER_ACCESS_POLICY", None):
            import_string(path)
    except ImportError as error:
        return [checks.Error(f"INKOVER_ACCESS_POLICY cannot be imported: {error}", id="inkover.E004")]
    return []
