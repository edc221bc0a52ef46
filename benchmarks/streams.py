"""Pages while 100 event streams are open, beside none: uv run python -m benchmarks.streams [--embedded]

It starts an installation of its own on loopback. Eight runs are going throughout, each with three steps a second, and
all streams connect at the same moment. Rounds with and without them take turns, and the figures are medians. It exits
with 1 if a page takes more than twice as long, or a stream misses a step.
"""

import argparse
import json
import re
import selectors
import socket
import statistics
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from benchmarks.deployment import BEAT, PEOPLE, deployed, until
from benchmarks.drill import plan
from tests.model_server import ModelServer, call

RUNS, ROUNDS, REQUESTS = 8, 5, 8
PAGES = {
    "the queue": "/admin/inkover_approvals/queue/",
    "the list of runs": "/admin/inkover_agents/run/",
    "records over REST": "/api/v1/datasets/items/records/",
}


@contextmanager
def streams(site, authorization, places):
    """Each place is a run and its last step. Gives what each stream has received so far, which a thread keeps up."""
    received, selector, closing = [], selectors.DefaultSelector(), threading.Event()
    for run, after in places:
        stream = socket.create_connection(("127.0.0.1", site.port))
        head = f"GET /api/v1/runs/{run}/events/?after={after} HTTP/1.0\r\nHost: localhost\r\n"
        stream.sendall(f"{head}Authorization: {authorization}\r\n\r\n".encode())
        received.append(bytearray())
        selector.register(stream, selectors.EVENT_READ, received[-1])

    def read():
        while not closing.wait(0.2):  # Seldom, so that this takes little from the process that times the pages.
            for key, _ in selector.select(0):
                key.data.extend(key.fileobj.recv(1 << 16))

    (reader := threading.Thread(target=read)).start()
    try:
        yield received
    finally:
        closing.set()
        reader.join()
        for key in selector.get_map().values():
            key.fileobj.close()


def time_pages(client, times):
    for _ in range(REQUESTS):
        for name, path in PAGES.items():
            began = time.perf_counter()
            client.get(path).raise_for_status()
            times[name].append(time.perf_counter() - began)


def has_every_step(received):
    numbers = [int(number) for number in re.findall(rb"^id: (\d+)$", received, re.MULTILINE)]
    return bool(numbers) and numbers == list(range(numbers[0], numbers[-1] + 1))


def threads_of(process):
    tasks = Path(f"/proc/{process.pid}/task")
    return len(list(tasks.iterdir())) if tasks.exists() else 0


def prepare(site, user):
    from inkover import api

    api.import_table(plan.table(30), name="items", key="code", actor=user)
    changes = [
        {"key": record.key, "values": {"label": f"New {record.key}"}} for record in api.read("items", actor=user)
    ]
    api.stage(api.open_changeset(title="Labels", actor=user), "items", changes, actor=user)
    busy = {"name": "busy", "instructions": "Count.", "datasets": {"items": {}}}
    api.save_agent(busy | {"limits": {"steps": 1000, "tokens": 10**8}}, actor=user)
    if not site.embedded:
        site.start_worker(), site.start_worker(PEOPLE), site.spawn("beat", BEAT)
    web = site.start_web()
    site.wait_until_ready()
    for _ in range(RUNS):
        run = api.start_run("busy", actor=user)
    runs = run.agent.runs.all()
    until(lambda: runs.filter(logged__gt=3).count() == RUNS, 120, "the runs")
    return web, runs


def measure(site, user, count):
    (web, runs), client = prepare(site, user), site.client(user)
    without, beside, most, whole = defaultdict(list), defaultdict(list), defaultdict(int), True

    def watch(moment, received=None):
        for name, number in (("web threads", threads_of(web)), ("database connections", site.connections())):
            most[f"{name} {moment}"] = max(most[f"{name} {moment}"], number)
        return received and all(b"event: " in each or b" 200 " not in (each or b" 200 ") for each in received)

    time_pages(client, defaultdict(list))
    for _ in range(ROUNDS):
        time_pages(client, without)
        watch("without")
        heads = list(runs.values_list("pk", "logged"))
        with streams(site, client.headers["Authorization"], (heads * count)[:count]) as received:
            until(lambda received=received: watch("while they connect", received), 60, "the streams")
            time_pages(client, beside)
            watch("with")
            until(lambda received=received: all(b"\nid: " in each for each in received), 30, "a step on each stream")
        whole &= all(map(has_every_step, received))
        time.sleep(1)
    medians = {name: (statistics.median(without[name]), statistics.median(beside[name])) for name in PAGES}
    return medians, most, whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", action="store_true")
    parser.add_argument("--streams", type=int, default=100)
    options = parser.parse_args()
    with ModelServer() as model, deployed(options.embedded, **model.environment()) as (site, user):
        model.script(lambda request: call("count_records", query=str(request.number)).but(delay=1))
        medians, most, whole = measure(site, user, options.streams)
    for name, (without, beside) in medians.items():
        print(f"{name}: {without * 1000:.0f} ms, and {beside * 1000:.0f} ms with streams: {beside / without:.2f} times")
    print("At most:", json.dumps(most), "\nEvery stream got every step:", whole)
    sys.exit(not whole or any(beside > 2 * without for without, beside in medians.values()))


if __name__ == "__main__":
    main()
