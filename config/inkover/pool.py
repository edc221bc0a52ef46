"""A Celery pool that gives each lane threads of its own, so that one worker can serve them all."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.thread import TaskPool

from inkover import lanes


class LanePool(TaskPool):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lanes = {
            lane: ThreadPoolExecutor(1 if lane == lanes.TICKS else self.limit, thread_name_prefix=lane)
            for lane in lanes.ALL
        }

    def on_apply(self, target: Callable[..., Any], args: tuple[Any, ...], *more: Any, **options: Any) -> Any:
        self.executor = self.lanes[lanes.lane_of(args[0])]  # Only the consumer's thread calls this.
        return super().on_apply(target, args, *more, **options)

    def on_stop(self) -> None:
        for executor in self.lanes.values():  # What has not started goes back to the broker.
            executor.shutdown(wait=False, cancel_futures=True)
        for executor in self.lanes.values():
            executor.shutdown()
        super().on_stop()
