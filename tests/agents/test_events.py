import json
import socket
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from urllib.request import Request, urlopen

import pytest
import uvicorn
from django.core.asgi import get_asgi_application
from django.db import connection

from inkover import api
from inkover_agents import events
from inkover_staging import sql
from inkover_staging.tokens import create_token
from tests.model_server import call, say
from tests.workers import wait_for


def parse(lines):
    event = {}
    for line in lines:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        event[name] = value
        if not name:
            yield event["event"], event.get("id"), json.loads(event["data"])
            event = {}


@contextmanager
def asgi_server():
    server = uvicorn.Server(uvicorn.Config(get_asgi_application(), lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield url
        server.should_exit = True
        thread.join(10)


@pytest.fixture
def follow(request, transactional_db, viewer, settings):
    settings.INKOVER_AGENTS = {"heartbeat_seconds": 0.3}
    headers = {"Authorization": f"Bearer {create_token(actor=viewer)}", "Accept": "text/event-stream"}
    with ExitStack() as stack:
        wsgi = getattr(request, "param", "asgi") == "wsgi"
        url = request.getfixturevalue("live_server").url if wsgi else stack.enter_context(asgi_server())

        def follow(run, **more):
            asked = Request(f"{url}/api/v1/runs/{run.pk}/events/", headers=headers | more)
            return parse(stack.enter_context(urlopen(asked, timeout=30)))

        yield follow


@pytest.mark.parametrize("follow", ["asgi", "wsgi"], indirect=True)
def test_events_stream_beat_and_resume(follow, model, define, in_background, tmp_path):
    define("helper", tools=["wait_for_file"])
    model.script(
        say("First, a plan.") + call("write_todos", todos=[{"content": "Wait", "status": "pending"}]),
        call("ask_specialist", specialist="helper", task="tool-data"),
        call("wait_for_file", path=str(tmp_path / "tool-data")),
        "Done.",
    )
    run, _ = in_background(tools=["wait_for_file"], abilities=["todos"], specialists=["helper"])
    seen = []
    for event in follow(run):
        if event[0] == "heartbeat" and any(data.get("label") == "Calling wait_for_file" for _, _, data in seen):
            (tmp_path / "tool-data").touch()  # The tool returns only once a heartbeat has arrived.
        seen.append(event)
    by_name = {name: data for name, _, data in seen}
    assert by_name.keys() >= {"tool_call", "tool_result", "specialist_started", "specialist_finished"}
    assert (by_name["narration"]["narration"], by_name["todos"]["todos"][0]["content"]) == ("First, a plan.", "Wait")
    assert seen[-1] == ("end", None, {"status": "succeeded"}) and "tool-data" not in str(seen)
    assert (tmp_path / "tool-data").exists()
    steps = [event for event in seen if event[1]]
    assert list(follow(run, **{"Last-Event-ID": steps[3][1]})) == [*steps[4:], seen[-1]]


def test_idle_streams_hold_no_thread_or_connection(follow, define, editor):
    def connections():
        count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        return sql.fetch(count)[0][0] if connection.vendor == "postgresql" else 0

    run = api.start_run(define(), actor=editor)
    threads, connected = threading.active_count(), connections()
    streams = [follow(run) for _ in range(30)]
    assert {next(stream)[0] for stream in streams} == {"status"}
    wait_for(lambda: threading.active_count() <= threads + 3 and connections() <= connected + 1, 10)
    api.stop_run(run, actor=editor)
    assert {list(stream)[-1][0] for stream in streams} == {"end"}


def test_only_members_get_the_stream(client, define, editor, outsider):
    url = f"/api/v1/runs/{api.start_run(define(), actor=editor).pk}/events/"
    assert client.get(url).status_code == 401
    client.force_login(outsider)
    assert client.get(url, headers={"Accept": "text/event-stream"}).status_code == 404
    client.force_login(editor)
    assert client.get(url, headers={"Last-Event-ID": "x"}).status_code == 400


def test_streams_at_one_place_share_their_queries(model, run, django_assert_num_queries):
    done = run()
    waiting = {events.Feed(done.pk, 0, heartbeat=5): Future() for _ in range(20)}
    futures = list(waiting.values())
    with django_assert_num_queries(2):
        assert events._Watcher()._poll(waiting) == {}
    [text] = {future.result() for future in futures}
    assert [name for name, _, _ in parse(text.encode().splitlines())] == ["prompt", "model", "end"]


def test_text_that_is_arriving_is_sent_once():
    feed = events.Feed(1, 0, heartbeat=3600)
    news = [feed.news(events.Head(0, "running", saying)) for saying in ("", "It", "It", "It is", "Anew")]
    told = [(data["text"], data["adds"]) for _, _, data in parse("".join(news[1:]).encode().splitlines())]
    assert told == [("It", False), (" is", True), ("Anew", False)]
