"""Real Celery workers, each a process of its own, on the test database.

    def test_a_killed_run_resumes(workers, editor):
        first = workers.start(env={"INKOVER_MODEL": "openai:scripted"})
        ...
        first.kill()
        workers.start()
        workers.beat()
        wait_for(lambda: Run.objects.get().status == "succeeded")

The broker is Redis where REDIS_URL is set, else the embedded one. Mark a test with `on_both_brokers` to run it on each.
"""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
import redis
from django.conf import settings
from django.core.cache import cache
from django.db import connection
from kombu import pools

from inkover.celery import app
from tests import needs
from tests.ports import free_port

ROOT = Path(__file__).parent.parent

on_both_brokers = pytest.mark.parametrize("broker", ["embedded", "redis"], indirect=True)


def wait_for(condition, timeout=60):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Still false after {timeout} seconds: {condition}")
        time.sleep(0.05)
    return value


class Process:
    """A program in a process group of its own, with all that it prints in `output`."""

    def __init__(self, command, log, env=None, cwd=ROOT):
        self.log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until_it_prints(self, text):
        wait_for(lambda: text in self.output or self.popen.poll() is not None)
        assert text in self.output, self.output
        return self

    def kill(self):
        """SIGKILL."""
        if self.popen.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()

    def terminate(self, wait=True):
        """SIGTERM. Gives the exit code, unless told not to wait."""
        self.popen.terminate()
        return self.wait() if wait else None

    def wait(self):
        return self.popen.wait(60)


class Workers:
    def __init__(self, broker, folder):
        self.broker, self.folder, self.started = broker, folder, []

    def start(self, *arguments, env=None, settings=None, wait=True):
        """A worker for all lanes. `arguments` go to `celery worker`; `settings` are Django's, as JSON values."""
        name = f"--hostname=worker{len(self.started)}@tests"
        worker = self._celery(["worker", name, "--without-mingle", "--without-gossip", *arguments], env, settings)
        return worker.wait_until_it_prints(" ready.") if wait else worker

    def beat(self, every=0.5, env=None):
        """The scheduler. It ticks faster than in production, unless `every` is None."""
        tick = {**app.conf.beat_schedule["tick"], "schedule": every}
        return self._celery(["beat"], env, {"CELERY_BEAT_SCHEDULE": {"tick": tick}} if every else None)

    def _celery(self, arguments, env, overrides):
        given = {"database": connection.settings_dict["NAME"], "settings": self.broker | (overrides or {})}
        ours = {"DJANGO_SETTINGS_MODULE": "tests.settings", "INKOVER_TEST_WORKER": json.dumps(given)}
        env = {**os.environ, **ours, "INKOVER_LOG_LEVEL": "INFO", "PYTHONUNBUFFERED": "1", **(env or {})}
        command = [sys.executable, "-m", "celery", "-A", "inkover", "--skip-checks", *arguments, "--loglevel=INFO"]
        self.started.append(Process(command, self.folder / f"{len(self.started)}.log", env))
        return self.started[-1]


@pytest.fixture(scope="session")
def own_redis_url(tmp_path_factory):
    """A redis-server that only the tests use."""
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    command = [needs.program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    server = Process(command, folder / "log", cwd=folder)
    try:
        server.wait_until_it_prints("Ready to accept connections")
        yield f"redis://127.0.0.1:{port}/0"
    finally:
        server.kill()


def _publish_to(broker):
    for name, value in broker.items():
        setattr(settings, name, value)
    pools.reset()
    app._pool = app.amqp._producer_pool = None


@pytest.fixture
def broker(request, tmp_path_factory):
    """Queues that belong to this test alone, and that this process publishes to."""
    url = os.environ.get("INKOVER_TEST_REDIS_URL")
    on_redis = getattr(request, "param", "redis" if url else "embedded") == "redis"
    names = ("CELERY_BROKER_URL", "CELERY_BROKER_TRANSPORT", "CELERY_BROKER_TRANSPORT_OPTIONS")
    usual = {name: getattr(settings, name) for name in names}
    if on_redis:
        url, prefix = url or request.getfixturevalue("own_redis_url"), f"inkover-test-{uuid.uuid4().hex}:"
        ours = dict(zip(names, (url, None, {"global_keyprefix": prefix}), strict=True))
    else:
        ours = usual | {"CELERY_BROKER_TRANSPORT_OPTIONS": {"folder": str(tmp_path_factory.mktemp("broker"))}}
    _publish_to(ours)
    yield ours
    _publish_to(usual)
    if on_redis:
        with redis.Redis.from_url(url) as client:
            for key in client.scan_iter(f"{prefix}*"):
                client.delete(key)


@pytest.fixture
def workers(transactional_db, broker, tmp_path_factory):
    """Starts workers and beat. They end with the test, and a failed test shows what they printed."""
    workers = Workers(broker, tmp_path_factory.mktemp("workers"))
    yield workers
    for process in workers.started:
        process.kill()
        print(process.output)


@pytest.fixture(autouse=True)
def _empty_cache():
    cache.clear()
