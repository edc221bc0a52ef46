import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import OperationalError
from django.http import HttpResponse

from inkover import turns
from inkover_staging import pulses
from inkover_staging.models import Pulse
from tests import needs
from tests.workers import _publish_to, free_port, wait_for

ALL_UP = {"database": "up", "broker": "up", "worker": "up", "scheduler": "up"}


def test_readiness_needs_a_worker_for_each_lane_and_a_scheduler(client, workers):
    workers.start("-Q", "people,ticks", wait=False)
    workers.beat()
    wait_for(lambda: {"scheduler", "inkover.decide"} <= pulses.alive().keys())
    answer = client.get("/healthz")
    assert (answer.status_code, answer.json()) == (503, ALL_UP | {"worker": "down"})
    pulses.beat(["inkover.run"])
    answer = client.get("/healthz")
    assert (answer.status_code, answer.json()) == (200, ALL_UP)


def test_silence_and_another_secret_key_are_named(client, db, settings):
    pulses.beat([*pulses.TASKS, pulses.SCHEDULER])
    settings.SECRET_KEY = "another"
    assert client.get("/healthz").json()["worker"] == "has another secret key"
    Pulse.objects.update(at=Pulse.objects.earliest("at").at - pulses.SILENCE)
    assert client.get("/healthz").json() == ALL_UP | {"worker": "down", "scheduler": "down"}
    assert client.get("/healthz?only=database,broker").status_code == 200
    assert client.get("/healthz?only=databse").status_code == 400


def test_liveness_needs_neither_database_nor_broker(client, broker, monkeypatch):
    def away():
        raise OperationalError

    monkeypatch.setattr(pulses, "alive", away)
    _publish_to({"CELERY_BROKER_URL": f"redis://127.0.0.1:{free_port()}", "CELERY_BROKER_TRANSPORT": "redis"})
    down = {"database": "down", "broker": "down", "worker": "unknown", "scheduler": "unknown"}
    assert (client.get("/healthz").json(), client.get("/livez").status_code) == (down, 200)


def test_a_chore_has_one_turn_in_each_period(db):
    assert [pulses.take_turn("chore", timedelta(hours=1)) for _ in range(2)] == [True, False]
    assert pulses.take_turn("chore", timedelta(0))


def test_requests_past_the_connections_wait_their_turn(rf, settings, monkeypatch):
    needs.postgres()
    settings.INKOVER_WEB_CONNECTIONS, inside, leave = 1, threading.Event(), threading.Event()
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.01)

    def view(request):
        if request.path == "/slow":
            inside.set(), leave.wait(60)
        return HttpResponse()

    gate = turns.TakeTurns(view)
    with ThreadPoolExecutor() as threads:
        threads.submit(gate, rf.get("/slow")), inside.wait(60)
        statuses = [gate(rf.get(path)).status_code for path in ("/other", "/livez")]
        leave.set()
    assert [*statuses, gate(rf.get("/other")).status_code] == [503, 200, 200]
