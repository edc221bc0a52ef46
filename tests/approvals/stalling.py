"""Loaded into a worker: it decides in small chunks, and hangs once it has written nine gadgets."""

import sys
import time

from django.db.models.signals import post_save

from inkover_approvals import selection
from inkover_approvals.undoing import records

selection.CHUNK = records.CHUNK = 2


def stall(instance, **kwargs):
    if len(saved) == 8:
        print("stalled", file=sys.__stderr__, flush=True)
        time.sleep(120)
    saved.append(instance.pk)


saved = []
post_save.connect(stall, "shop.Gadget")
