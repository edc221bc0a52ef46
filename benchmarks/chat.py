"""Opening a conversation of 200 turns and 50 files, beside one of 10 turns and none.

    uv run --group benchmarks python -m benchmarks.chat

Each turn is a real run against a scripted model: it searches, stages one change and answers in Markdown. Times are
medians of interleaved rounds: the page through the whole middleware and template stack, its turns over REST, and the
page in Chromium until it has loaded and drawn its last turn.
"""

import argparse
import io
import os
import threading
from collections import defaultdict
from statistics import median

from benchmarks.catalog import harness  # isort: skip

from django.conf import settings
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.test import Client
from playwright.sync_api import sync_playwright

from benchmarks.catalog.models import Ours
from inkover import api
from tests import needs
from tests.browser import FLAGS
from tests.model_server import ModelServer, call

ANSWER = "I renamed **one** record.\n\n" + "- A line that explains what I found, with `code` in it.\n" * 8
AGENT = {"name": "tidy", "instructions": "Be tidy.", "datasets": {"set-based": {"write": ["name"]}}}


def reply(request):
    if not request.tools:
        return "A summary."
    if request.messages[-1]["role"] == "tool":
        return ANSWER
    change = {"key": 1, "values": {"name": f"Name {request.number}"}}
    return call("count_records") + call("propose_changes", changes=[change])


def converse(turns, files, actor):
    chat = api.open_conversation("tidy", actor=actor)
    for number in range(turns):
        for part in range(number * files // turns, (number + 1) * files // turns):
            api.attach_file(chat, io.BytesIO(b"Some words. " * 8000), name=f"notes-{part}.txt", actor=actor)
        run = api.take_turn(chat, f"Rename it for time number {number}.", actor=actor, wait=True)
        assert (run.status, run.changeset.size) == ("succeeded", 1), run.reason
    assert chat.files.count() == files
    return chat.pk


class Quiet(WSGIRequestHandler):
    def log_message(self, *args):
        pass


def measure(chats, client, page, rounds):
    def get(path):
        assert client.get(path).status_code == 200

    def browse(pk):
        page.goto(f"/admin/inkover_agents/conversation/{pk}/")
        assert page.evaluate("new Promise((done) => requestAnimationFrame(() => done(inkover.turns && true)))")

    ways = {
        "admin page": lambda pk: get(f"/admin/inkover_agents/conversation/{pk}/"),
        "REST, latest 10 turns": lambda pk: get(f"/api/v1/conversations/{pk}/turns/?limit=10"),
        "Chromium": browse,
    }
    times = defaultdict(list)
    for name, way in ways.items():
        for _ in range(rounds):
            for pk in chats:
                times[name, pk].append(harness.timed(way, pk)[0] * 1000)
    return {name: [median(times[name, pk]) for pk in chats] for name in ways}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--files", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    settings.ALLOWED_HOSTS = ["testserver", "127.0.0.1"]
    with harness.scratch_database() as actor, ModelServer() as model:
        os.environ.update(model.environment())
        model.script(reply)
        harness.fill(Ours, [1])
        api.save_agent(AGENT, actor=actor)
        chats = [converse(10, 0, actor), converse(options.turns, options.files, actor)]
        harness.settle()
        client = Client()
        client.force_login(actor)
        os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # Playwright keeps an event loop running in this thread.
        with ThreadedWSGIServer(("127.0.0.1", 0), Quiet) as server, sync_playwright() as playwright:
            server.set_app(StaticFilesHandler(get_wsgi_application()))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}"
            with playwright.chromium.launch(executable_path=needs.chromium(), args=FLAGS) as browser:
                context = browser.new_context(base_url=url)
                context.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": url}])
                figures = measure(chats, client, context.new_page(), options.rounds)
            server.shutdown()
            connections.close_all()
    print(f"| opened through | 10 turns | {options.turns} turns, {options.files} files | ratio |")
    print("| --- | --- | --- | --- |")
    for name, (short, long) in figures.items():
        print(f"| {name} | {short:.1f} ms | {long:.1f} ms | {long / short:.2f} |")


if __name__ == "__main__":
    main()
