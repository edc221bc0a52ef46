"""Kombu's Redis transport, without the crash that ends a worker when Redis goes away at the wrong moment."""

from kombu.transport import redis


class Channel(redis.Channel):
    def close(self) -> None:
        # Celery closes a broken connection twice. The second time, kombu has forgotten the address, and still tries to
        # hand back the messages that wait for a thread. Inkover's sweepers send those again anyway.
        if self.connection is None or self.connection.client is None:
            self.do_restore = False
        super().close()


class Transport(redis.Transport):
    Channel = Channel
