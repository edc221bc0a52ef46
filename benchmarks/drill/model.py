"""A model that does each job, fails now and then, and keeps its own bill.

It is as dear as a model can be: a token for each byte of a message, and it knows only `max_tokens`. For a job with a
tight limit it uses all the output that it is allowed.
"""

import json
import re
import threading

from benchmarks.drill.plan import PRICE
from tests.model_server import Reply, call, error, say
from tests.table_runs import cleaner

TIMEOUT = 6
MAX_FAULTS = 2  # For one job. More could rightly use up its retries.
FAULTS = {
    "429": error(429, retry_after=1),
    "500": error(500),
    "no JSON": Reply(raw="<html>Bad gateway</html>"),
    "nonsense": say('%%% {"groups": [[ ???'),
    "an empty body": Reply(raw=""),
    "an empty answer": say(""),
    "silence": say("Too late.", delay=3 * TIMEOUT),
}


class Model:
    def __init__(self, jobs, random, fault_rate):
        self.jobs, self.random, self.fault_rate, self.lock = jobs, random, fault_rate, threading.Lock()
        self.open = threading.Event()  # Until it is set, every call waits.

    def __call__(self, request):
        self.open.wait()
        if not (named := re.search(r"Job (\d+)\.", request.raw)):
            return say("Nothing to do.")
        job = self.jobs[int(named[1])]
        reply = (self._loop if job.kind == "loop" else self._table)(job, request).but(delay=0.3)
        with self.lock:
            if len(job.faults) < MAX_FAULTS and self.random.random() < self.fault_rate:
                job.faults.append(self.random.choice(list(FAULTS)))
                reply = FAULTS[job.faults[-1]]
            return reply.but(usage=self._bill(job, request, reply))

    def _bill(self, job, request, reply):
        job.calls += 1
        if reply.status != 200 or reply.raw is not None:
            return False
        said = [(message["content"] or "") + str(message.get("tool_calls", "")) for message in request.messages]
        read = sum(len(text.encode()) for text in said) + len(json.dumps(request.body.get("tools", ""))) // 4
        cap = request.body.get("max_tokens", 50_000)
        written = cap if job.limit else min(cap, len(reply.text + str(reply.calls)) // 4)
        if reply.delay >= TIMEOUT:  # Silence costs its input alone.
            written = 0
        job.tokens += read + written
        job.micros += read * PRICE["input"] + written * PRICE["output"]
        return read, written

    def _loop(self, job, request):
        results = [message["content"] for message in request.messages if message["role"] == "tool"]
        results = [text for text in results if "was not used" not in text]  # It was cut off, and the model was told.
        halves = [job.keys[: job.size // 2], job.keys[job.size // 2 :]]
        job.confirmed |= {key for half in halves[: max(len(results) - 1, 0)] for key in half}
        if not results:
            return call("search_records", filters=[{"field": "group", "value": str(job.group)}], limit=5)
        if len(results) <= len(halves):
            changes = [{"key": key, "values": {"label": job.value(key)}} for key in halves[len(results) - 1]]
            return call("propose_changes", changes=changes)
        return call("count_records", query=str(len(results))) if job.limit else call("final_answer", done=True)

    def _table(self, job, request):
        return say(cleaner.tidy(request, fix=lambda record: {"label": job.value(record["code"])}))
