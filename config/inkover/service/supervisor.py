"""Keeps the worker process of `serve` running."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from inkover_staging.tasks import TICK_SECONDS

logger = logging.getLogger(__name__)


class Supervisor(threading.Thread):
    """Restarts a worker that dies. One that dies before it ever came up would do so again, so that is final."""

    def __init__(self, *, on_ready: Callable[[], None], on_failure: Callable[[], None]) -> None:
        super().__init__(name="supervisor", daemon=True)
        self.on_ready, self.on_failure = on_ready, on_failure
        self.failed = False
        self._stopping = False
        self._changing = threading.Lock()
        self._last_pulse: float | None = None
        self._process = self._spawn()

    def is_up(self) -> bool:
        pulse = self._last_pulse
        return pulse is not None and time.monotonic() - pulse < 4 * TICK_SECONDS

    def run(self) -> None:
        announced = False
        while True:
            while self._process.stdout and self._process.stdout.read(1):
                self._last_pulse = time.monotonic()
                if not announced:
                    announced = True
                    self.on_ready()
            came_up, self._last_pulse = self._last_pulse is not None, None
            code = self._process.wait()
            with self._changing:
                if self._stopping:
                    return
                if not came_up:
                    self.failed = True
                    self.on_failure()
                    return
                logger.error("The worker ended with code %s. Starting another.", code)
                self._process = self._spawn()

    def ask_to_stop(self) -> None:
        with self._changing:
            self._stopping = True
            if self._process.stdin:
                self._process.stdin.close()

    def kill(self) -> None:
        self._process.kill()

    @staticmethod
    def _spawn() -> "subprocess.Popen[bytes]":
        # A session of its own keeps the terminal's Ctrl-C away from it: it is told once, by its parent.
        command = [sys.executable, "-P", "-m", "inkover.service.worker"]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
        )
