"""The fault drill: uv run python -m benchmarks.drill [--embedded]

200 runs on three workers and two beats, with reviewers deciding and rolling back, while workers are killed, Redis is
restarted empty, PostgreSQL is restarted and the model fails. With --embedded: 20 runs at once under `serve`, where no
request may fail. It starts its own servers on loopback, and exits with 1 if anything is amiss.
"""

import argparse
import json
import queue
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from django.db import Error, connection

from benchmarks.deployment import BEAT, deployed, until
from benchmarks.drill import plan
from benchmarks.drill.faults import Faults
from benchmarks.drill.model import TIMEOUT, Model
from benchmarks.drill.people import ACTIVE, Person
from tests.model_server import KEY, ModelServer

REVIEWERS = 4
SECONDS_BETWEEN_STARTS = 0.6


class Drill:
    """Django is set up only once there is a deployment, so what needs it is imported late."""

    def __init__(self, site, user, server, options):
        from benchmarks.drill import account
        from inkover import api
        from inkover_agents import models

        self.site, self.user, self.account, self.api, self.models = site, user, account, api, models
        self.deadline, self.waiting, self.connections = time.monotonic() + options.seconds, queue.Queue(), 0
        count, size = (20 + plan.SPENDERS, 400) if site.embedded else (options.runs, 24)
        self.jobs = plan.jobs(count, size, Random(options.seed))
        self.model = Model(self.jobs, Random(options.seed), fault_rate=0 if site.embedded else 0.12)
        server.script(self.model)
        model = {"model": "openai:drill", "base_url": f"{server.url}/v1", "api_key": KEY, "price": plan.PRICE}
        settings = {"models": {"default": model | ({} if site.embedded else {"timeout": TIMEOUT})}}
        (site.folder / "home/connections.yaml").write_text(json.dumps(settings))
        api.import_table(plan.table(size), name="items", key="code", actor=user)
        for job in {job.agent: job for job in self.jobs}.values():
            api.save_agent(job.definition(), actor=user)
        api.save_agent({"name": "idle", "instructions": "Do nothing."}, actor=user)
        self.live = account.Live(user)
        self.live.watch()
        self.faults = None if site.embedded else Faults(site, Random(options.seed), workers=3)

    def perform(self):
        self.site.start_web()
        for _ in range(0 if self.site.embedded else 2):
            self.site.spawn("beat", BEAT)
        self.site.wait_until_ready()
        self.people = [Person(self.site.client(self.user), self.deadline) for _ in range(REVIEWERS + 1)]
        schedule = self.api.save_schedule("idle", every=10, input="Scheduled.", actor=self.user)
        with ThreadPoolExecutor(REVIEWERS) as threads:
            self.reviews = [threads.submit(self.review, person) for person in self.people[1:]]
            try:
                self.under_faults(self.jobs[: -plan.SPENDERS])
                self.wait(schedule.slots.exists, "the schedule")
                self.api.pause_schedule(schedule, actor=self.user)
                self.wait_for_runs()
                spent = sum(self.models.Spend.objects.values_list("tokens", flat=True))
                self.api.set_budget(tokens=spent + plan.DAILY_ROOM, actor=self.user)
                self.start(self.jobs[-plan.SPENDERS :], pause=0)
                self.wait_for_runs()
                self.wait(lambda: not self.waiting.unfinished_tasks, "the reviewers")
            finally:
                for _ in self.reviews:
                    self.waiting.put(None)

    def under_faults(self, jobs):
        if self.faults is None:
            self.start(jobs, pause=0)
            running = self.models.Run.objects.filter(status="running", input__startswith="Job")
            self.wait(lambda: running.count() == len(jobs), "all runs to be going at once")
            self.model.open.set()
            return
        self.model.open.set()
        self.faults.start()
        try:
            self.start(jobs, SECONDS_BETWEEN_STARTS)
            self.wait(lambda: self.models.Run.objects.filter(status__in=ACTIVE).count() < len(jobs) / 8, "most runs")
        finally:
            self.faults.over.set()
            self.faults.join()
            connection.close()

    def start(self, jobs, pause):
        for job in jobs:
            self.people[0].start(job)
            self.waiting.put(job)
            self.look(lambda: time.sleep(pause))

    def review(self, person):
        while job := self.waiting.get():
            if not person.review(job):
                time.sleep(0.5)
                self.waiting.put(job)
            self.waiting.task_done()

    def look(self, condition):
        """This process loses the database too."""
        for review in filter(lambda review: review.done(), self.reviews):
            review.result()
        try:
            found = condition()
            self.connections = max(self.connections, self.site.connections())
            return found
        except Error:
            connection.close()

    def wait(self, condition, what):
        until(lambda: self.look(condition), round(self.deadline - time.monotonic()), what)

    def wait_for_runs(self):
        self.wait(lambda: not self.models.Run.objects.filter(status__in=ACTIVE).exists(), "every run to end")

    def problems(self):
        yield from self.account.problems(self.jobs, self.live)
        yield from self.faults.problems() if self.faults else ()
        for name, log in self.site.logs().items():
            banned = ["database is locked", "too many clients", "deadlock detected", KEY]
            yield from (f"{name} says {words!r}." for words in banned if words in log)
        if self.site.embedded:  # Nothing fails there, so no run has a reason to.
            yield from (f"Run {run.pk} resumed." for run in self.models.Run.objects.filter(crashes__gt=0))
        fine = (200, 202) if self.site.embedded else (200, 202, 503)
        if failed := {status: count for status, count in self.answers().items() if status not in fine}:
            yield f"Requests failed: {failed}"

    def answers(self):
        return sum((person.answers for person in self.people), Counter())

    def report(self):
        runs = self.models.Run.objects.filter(input__startswith="Job")
        yield "Runs", dict(Counter(runs.values_list("status", flat=True)))
        yield "Runs that resumed", runs.filter(crashes__gt=0).count()
        yield "Faults", dict(self.faults.done) if self.faults else "none"
        yield "Model calls", sum(job.calls for job in self.jobs)
        yield "Of them faulty", dict(Counter(fault for job in self.jobs for fault in job.faults))
        yield "Proposals", self.account.Proposal.objects.count()
        yield "Approved writes", len(self.live.approved_writes())
        yield "Runs rolled back", sum(job.rolled_back for job in self.jobs)
        yield "Answers to people", dict(self.answers())
        yield "The slowest", f"{max(person.slowest for person in self.people):.1f} s"
        yield "Most connections to PostgreSQL", self.connections


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", action="store_true")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=900, help="It fails if it takes longer.")
    parser.add_argument("--keep", action="store_true", help="Keep the logs and the data.")
    options, began, problems = parser.parse_args(), time.monotonic(), []
    environment = {"INKOVER_CONCURRENCY": "21"} if options.embedded else {"INKOVER_LOG_FORMAT": "json"}
    with ModelServer() as server, deployed(options.embedded, options.keep, **environment) as (site, user):
        drill = Drill(site, user, server, options)
        try:
            drill.perform()
        except TimeoutError as error:
            problems.append(str(error))
        problems += drill.problems()
        for name, figure in drill.report():
            print(f"{name}: {figure}")
    print(*problems, f"{len(problems)} problems in {time.monotonic() - began:.0f} seconds.", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
