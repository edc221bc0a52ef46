"""The worker and the scheduler of `serve`, as one child process.

It lives as long as its standard input is open, so it ends even if its parent is killed. For each tick that the
scheduler has sent, it writes one byte to its standard output.
"""

import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import Any

from celery import beat, signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import OperationalError

from inkover.celery import app
from inkover_staging import garbage

# How long running work gets to reach a checkpoint. What is cut off after that resumes at the next start.
DRAIN_SECONDS = 8


def _stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    signal.raise_signal(signal.SIGTERM)
    time.sleep(DRAIN_SECONDS)
    os._exit(0)


def _schedule() -> None:
    tick = app.conf.beat_schedule["tick"]
    with suppress(OperationalError):  # Beat would wait for one interval first.
        app.send_task(tick["task"], **tick["options"])
    beat.Service(app, scheduler_cls=app.conf.beat_scheduler).start()


def main() -> None:
    garbage.collect_less_often()
    pulse = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_stop_with_parent, daemon=True).start()

    @signals.worker_ready.connect(weak=False)
    def start_scheduler(**kwargs: Any) -> None:
        threading.Thread(target=_schedule, name="scheduler", daemon=True).start()

    @signals.after_task_publish.connect(sender="inkover.tick", weak=False)
    def report(**kwargs: Any) -> None:
        with suppress(BrokenPipeError):
            os.write(pulse, b".")

    @signals.setup_logging.connect(weak=False)
    def keep_djangos_logging(**kwargs: Any) -> None:
        """Celery sets up none of its own when this signal has a receiver."""

    warnings.simplefilter("ignore", SecurityWarning)  # About running as root with pickle, which is not accepted.
    options = ["--without-mingle", "--without-gossip", "--without-heartbeat", f"--hostname=serve{os.getpid()}@%h"]
    app.start(["--quiet", "--skip-checks", "worker", *options])


if __name__ == "__main__":
    main()
