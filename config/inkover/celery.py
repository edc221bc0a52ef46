"""The standalone service's Celery app: `celery -A inkover worker` and `celery -A inkover beat`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "inkover.settings")

app = Celery("inkover")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()  # For threads other than this one.
