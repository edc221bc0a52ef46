"""The embedded broker: one file for each message, in a folder for each queue.

Kombu's own filesystem transport can hand out a file that is still being written, and passes messages through the
system's temporary folder, where two workers can both take one. Here a message appears, and is taken, atomically.
"""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json


class Channel(virtual.Channel):
    def _folder(self, queue: str) -> Path:
        folder = Path(self.connection.client.transport_options["folder"], queue)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _waiting(self, queue: str) -> list[Path]:
        return sorted(self._folder(queue).glob("*.json"))

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        draft = self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
        draft.write_text(json.dumps(message))
        os.replace(draft, draft.with_suffix(".json"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in self._waiting(queue):
            # Whoever removes the file owns the message. A power cut can leave one that is not whole.
            with suppress(FileNotFoundError, ValueError):
                content = path.read_bytes()
                path.unlink()
                return json.loads(content)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        waiting = self._waiting(queue)
        for path in waiting:
            path.unlink(missing_ok=True)
        return len(waiting)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "filesystem"
    polling_interval = 0.1
    global_state = virtual.BrokerState()  # Celery declares a queue once for each process, not for each connection.

    def __init__(self, client: Any, **kwargs: Any) -> None:
        super().__init__(client, **kwargs)
        self.state = self.global_state

    def drain_events(self, connection: Any, timeout: float | None = None, **kwargs: Any) -> Any:
        """A worker acknowledges, and notices that it should stop, only between waits. So keep them short."""
        return super().drain_events(connection, min(timeout or 0.2, 0.2))
