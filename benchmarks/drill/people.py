"""People who start runs and review them over HTTP. When the service does not answer, they ask again."""

import time
from collections import Counter

import httpx

ACTIVE = ("queued", "running")


class Person:
    def __init__(self, client, deadline):
        self.client, self.deadline = client, deadline
        self.answers = Counter()  # By status.
        self.slowest = 0.0

    def ask(self, method, path, **options):
        while time.monotonic() < self.deadline:
            began = time.monotonic()
            try:
                answer = self.client.request(method, path if path[0] == "/" else f"/api/v1/{path}", **options)
            except httpx.TransportError:
                self.answers["none"] += 1
            else:
                self.answers[answer.status_code] += 1
                self.slowest = max(self.slowest, time.monotonic() - began)
                if answer.is_success:
                    return answer
                if not answer.is_server_error:
                    raise RuntimeError(f"{method} {path} answered {answer.status_code}: {answer.text[:300]}")
            time.sleep(0.5)
        raise TimeoutError(f"The drill's time ran out at {method} {path}.")

    def start(self, job):
        body, key = {"agent": job.agent, "input": f"Job {job.number}."}, {"Idempotency-Key": f"job-{job.number}"}
        run = self.ask("POST", "runs/", json=body, headers=key).json()
        job.changeset, job.run = run["changeset"], run["id"]

    def review(self, job):
        """Returns whether that was all, or the run is still going and needs another look."""
        changeset = self.ask("GET", f"changesets/{job.changeset}/").json()
        if job.verdict == "roll back at once" and (changeset["counts"] or not changeset["running"]):
            return self._roll_back(job)
        if changeset["counts"].keys() & {"pending", "stale", "overruled"}:
            self.ask("GET", f"/admin/inkover_approvals/queue/?changeset={job.changeset}")
            self._decide(job, {"token": changeset["token"]})
        if changeset["running"]:
            return False
        return self._roll_back(job) if job.verdict == "approve and roll back" else True

    def _decide(self, job, seen):
        if job.verdict == "reject":
            self.ask("POST", f"changesets/{job.changeset}/reject/", json=seen | {"reason": "No."})
        else:
            knowingly = {"replace_answers": True, "apply_stale": True}
            receipt = self.ask("POST", f"changesets/{job.changeset}/approve/", json=seen | knowingly).json()
            job.applied += [item["after"] for item in receipt["applied"]]

    def _roll_back(self, job):
        self.ask("GET", f"runs/{job.run}/rollback/")
        self.ask("POST", f"runs/{job.run}/rollback/")
        job.rolled_back = True
        return True
