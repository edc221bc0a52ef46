"""Tasks that leave files behind, for a worker started with `--include`."""

import os
import time
from pathlib import Path

from celery import shared_task

from inkover_staging.models import Organization
from inkover_staging.tasks import ticked


@shared_task(name="tests.hold")
def hold(started, release):
    Path(started).touch()
    while not Path(release).exists():
        time.sleep(0.05)


@shared_task(name="tests.rename")
def rename():
    Organization.objects.update(name=os.environ["NEW_NAME"])


def _note_tick(**kwargs):
    if "TICK_FILE" in os.environ:
        Path(os.environ["TICK_FILE"]).touch()


ticked.connect(_note_tick)
