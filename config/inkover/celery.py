"""The standalone service's Celery app: `celery -A inkover worker` and `celery -A inkover beat`."""

import os

from celery import Celery

from inkover_staging.tasks import TICK_SECONDS

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "inkover.settings")

app = Celery("inkover")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()  # For threads other than this one.
app.add_defaults(
    {
        "beat_schedule": {
            # A tick that waited through the next one is dropped, so that a worker never works off a pile of them.
            "tick": {"task": "inkover.tick", "schedule": TICK_SECONDS, "options": {"expires": 2 * TICK_SECONDS}}
        }
    }
)
