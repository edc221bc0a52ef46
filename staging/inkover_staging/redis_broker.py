"""Kombu's Redis transport, without the crashes that end a busy worker when Redis goes away.

A message that waits for a thread outlives the connection that brought it. Kombu's attempt to acknowledge it, or to hand
it back, then raises AttributeError, which Celery takes as final. Inkover's sweepers send again whatever is lost.
"""

from typing import Any

from kombu.transport import redis
from redis import exceptions


class Channel(redis.Channel):
    @property
    def torn_down(self) -> bool:
        return self.connection is None or self.connection.client is None

    def _connparams(self, *args: Any, **kwargs: Any) -> Any:
        if self.torn_down:
            raise exceptions.ConnectionError("The connection was closed.")
        return super()._connparams(*args, **kwargs)

    def basic_ack(self, *args: Any, **kwargs: Any) -> None:
        if not self.torn_down:
            super().basic_ack(*args, **kwargs)


class Transport(redis.Transport):
    Channel = Channel
