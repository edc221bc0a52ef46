from django.conf import settings
from django.core.files import locks
from django.core.management import call_command

from inkover_staging.commands import migrations_pending


def migrate() -> None:
    """Bring the database up to date. Commands that start together take turns."""
    with open(settings.INKOVER_HOME / "migrate.lock", "w") as lock:
        locks.lock(lock, locks.LOCK_EX)
        if migrations_pending():
            call_command("migrate", interactive=False, verbosity=0)
