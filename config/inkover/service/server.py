"""Web, worker and scheduler, started and stopped together."""

import errno
import signal
import socket
import time
from collections.abc import Callable
from types import FrameType

import uvicorn
from django.core.asgi import get_asgi_application

from inkover import health
from inkover.service.supervisor import Supervisor
from inkover_agents import conf
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.models import Organization


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InvalidInput(f"A port is a number up to 65535, not {port}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InvalidInput(f"Port {port} is already in use. Choose another with --port.") from None
        raise InvalidInput(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms between headers and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def check_broker() -> None:
    if problem := health.broker_problem():
        raise InvalidInput(f"The broker at REDIS_URL cannot be reached: {problem}")


def check_model() -> None:
    connections = conf.current()
    if (default := connections.declared.get("default")) and default.organizations is None:
        connections.connection("default", Organization.DEFAULT)


class Server(uvicorn.Server):
    _asked_at = 0.0

    def __init__(self, *, on_ready: Callable[[], None]) -> None:
        self.worker = Supervisor(on_ready=on_ready, on_failure=self._exit)
        health.probes.update(worker=self._probe_worker, scheduler=self._probe_worker)
        config = uvicorn.Config(
            get_asgi_application(), lifespan="off", log_config=None, server_header=False, timeout_graceful_shutdown=3
        )
        super().__init__(config)

    def _probe_worker(self) -> str:
        return health.UP if self.worker.is_up() else health.DOWN

    def _exit(self) -> None:
        self.should_exit = True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal lets work finish. Ctrl-C again does not wait."""
        if not self.should_exit:
            self.should_exit, self._asked_at = True, time.monotonic()
        elif sig == signal.SIGINT and time.monotonic() - self._asked_at > 1:  # A launcher may pass the first one on.
            self.force_exit = True
            self.worker.kill()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.worker.ask_to_stop()
        await super().shutdown(sockets)

    def run_until_stopped(self, listener: socket.socket) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # Uvicorn's handlers end with it, before the worker has.
            signal.signal(number, self.handle_exit)
        self.worker.start()
        try:
            self.run([listener])
        finally:
            self.worker.ask_to_stop()
            self.worker.join()
        if self.worker.failed:
            raise InkoverError("The worker could not start. Its error is above.")
