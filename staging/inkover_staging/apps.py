from typing import Any

from django.core import checks
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from inkover_staging import installation


class StagingConfig(installation.InkoverConfig):
    name = "inkover_staging"
    verbose_name = "Data"

    def ready(self) -> None:
        from inkover_staging import (  # noqa: F401  Receivers.
            administration,
            encryption,
            fence,
            pulses,
            statuses,
            system_checks,
            tokens,
            unapplied,
        )
        from inkover_staging.documents import index, storing  # noqa: F401
        from inkover_staging.tables import jobs  # noqa: F401
        from inkover_staging.webhooks import messages, sending  # noqa: F401  So do they.

        installation.mend_redis_transport()
        checks.register(system_checks.check_databases)
        for check in (installation.check_pages, installation.check_celery, installation.check_policy):
            checks.register(check)
        post_migrate.connect(_create_default_organization, sender=self)
        post_migrate.connect(encryption.encrypt_anew, sender=self)
        post_migrate.connect(statuses.tune, sender=self)
        post_migrate.connect(unapplied.add_ballast, sender=self)
        post_migrate.connect(index.install, sender=self)
        connection_created.connect(fence.watch)
        for connection in connections.all(initialized_only=True):
            fence.watch(connection=connection)
        autodiscover_modules("datasets")


def _create_default_organization(*, using: str, **kwargs: Any) -> None:
    from inkover_staging import access
    from inkover_staging.models import Organization

    if Organization._meta.db_table in connections[using].introspection.table_names():
        access.default_organization(using)
