"""What goes wrong, one thing after another, until it is told to stop."""

import threading
import time
from collections import Counter
from itertools import cycle

from benchmarks.deployment import PEOPLE, RUNS

PAUSE = 8
OUTAGE = 3
# Each costs every run its worker, and half a minute.
MAX_RESTARTS = 3


class Faults(threading.Thread):
    def __init__(self, site, random, workers):
        super().__init__(daemon=True)
        self.site, self.random, self.over = site, random, threading.Event()
        self.workers = [(command, site.start_worker(command)) for command in [PEOPLE, *[RUNS] * workers]]
        self.done, self.noticed, self.ended = Counter(), set(), []
        self.victims = cycle(range(len(self.workers) - 1, -1, -1))

    def run(self):
        for fault in cycle([self.kill_worker, self.empty_redis, self.kill_worker, self.restart_postgres]):
            if self.over.wait(PAUSE * self.random.uniform(0.5, 1.5)):
                return
            fault()

    def kill_worker(self):
        place = next(self.victims)
        command, process = self.workers[place]
        if process.popen.poll() is not None:
            self.ended.append(process)
        process.kill()
        self.workers[place] = (command, self.site.start_worker(command))
        self.done["workers killed"] += 1

    def empty_redis(self):
        self.site.redis.kill()
        self._outage()
        self.site.start_redis()
        self.done["restarts of Redis"] += 1

    def restart_postgres(self):
        if (count := self.done["restarts of PostgreSQL"]) < MAX_RESTARTS:
            self.site.postgres.stop("fast" if count % 2 else "immediate")
            self._outage()
            self.site.postgres.start()
            self.done["restarts of PostgreSQL"] += 1

    def _outage(self):
        if answer := self.site.health():
            self.noticed |= {part for part, state in answer.json().items() if state == "down"}
        time.sleep(OUTAGE)

    def problems(self):
        for process in [*self.ended, *(process for _, process in self.workers if process.popen.poll() is not None)]:
            yield f"The worker of {process.log.name} ended by itself."
        for part, fault in (("database", "restarts of PostgreSQL"), ("broker", "restarts of Redis")):
            if not self.done[fault] or part not in self.noticed:
                yield f"/healthz never said that the {part} was down."
