"""A Celery pool that gives each lane threads of its own, so that one worker can serve them all."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker import state

from inkover import lanes


class _Lane(ThreadPoolExecutor):
    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """A worker that is stopping starts nothing. What it has not acknowledged goes back to the broker."""
        return super().submit(lambda: state.should_stop is None and task(*args, **kwargs))


class LanePool(TaskPool):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lanes = {
            lane: _Lane(1 if lane == lanes.TICKS else self.limit, thread_name_prefix=lane) for lane in lanes.ALL
        }

    def on_apply(self, target: Callable[..., Any], args: tuple[Any, ...], *more: Any, **options: Any) -> Any:
        self.executor = self.lanes[lanes.lane_of(args[0])]  # Only the consumer's thread calls this.
        return super().on_apply(target, args, *more, **options)

    def on_stop(self) -> None:
        for executor in self.lanes.values():
            executor.shutdown(cancel_futures=True)
        super().on_stop()
