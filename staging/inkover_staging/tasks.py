from celery import shared_task
from django.dispatch import Signal

TICK_SECONDS = 5

# Sent every few seconds in a worker. Each app hangs its sweeping and scheduling on it, so beat needs one entry.
ticked = Signal()


@shared_task(name="inkover.tick", ignore_result=True)
def tick() -> None:
    ticked.send_robust(None)
