"""A whole installation on loopback, in a scratch folder: the embedded set-up, or separate processes on servers of
its own. Nothing in the environment can point it at another database, broker or model."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import django
import httpx

from tests.workers import Process, free_port

FOREIGN = ("INKOVER_", "DJANGO_", "CELERY_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL", "OPENAI_", "ANTHROPIC_", "PG")
PASSWORD = secrets.token_urlsafe()
# As docs/deployment.md has them.
CELERY = ["celery", "-A", "inkover", "--quiet"]
WORKER = [*CELERY, "worker", "--without-gossip", "--without-mingle"]
RUNS = [*WORKER, "-Q", "runs", "--prefetch-multiplier", "1"]
PEOPLE = [*WORKER, "-Q", "people,ticks"]
BEAT = [*CELERY, "beat"]


def until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} seconds for {what}.")
        time.sleep(0.2)
    return value


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    """With its default settings: 100 connections, and commits that reach the disk."""

    def __init__(self, folder):
        packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        if not (initdb := packaged[-1] if packaged else shutil.which("initdb")):
            raise SystemExit("This needs PostgreSQL's initdb.")
        self.programs, self.data, self.port = Path(initdb).parent, folder / "postgres", free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.data.mkdir()
        if self.user:
            folder.chmod(0o711)
            shutil.chown(self.data, self.user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")

    def _run(self, program, *arguments, check=True):
        command = [self.programs / program, "-D", self.data, *arguments]
        subprocess.run(command, user=self.user, cwd="/", check=check, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "-l", self.data / "log", "-o", f"-p {self.port} -h 127.0.0.1 -k ''")

    def stop(self, mode="immediate"):
        """`immediate` is a crash: the next start recovers from the write-ahead log."""
        if (self.data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "-m", mode, check=False)


class Deployment:
    def __init__(self, folder, embedded):
        self.folder, self.embedded, self.port, self.processes = folder, embedded, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.postgres, self.redis_port = None if embedded else Postgres(folder), free_port()

    def spawn(self, name, command, module=True):
        command = [*[sys.executable, "-m"] * module, *map(str, command)]
        self.processes.append(Process(command, self.folder / f"{len(self.processes)}-{name}.log", cwd=self.folder))
        return self.processes[-1]

    def start_redis(self):
        """It keeps nothing on disk, so each start is empty."""
        options = ["--bind", "127.0.0.1", "--port", self.redis_port, "--save", ""]
        self.redis = self.spawn("redis", ["redis-server", *options], module=False)
        until(lambda: _listening(self.redis_port), 30, "Redis")

    def start_worker(self, command=RUNS):
        return self.spawn("worker", [*command, f"--hostname=worker{len(self.processes)}@%h"])

    def start_web(self):
        if self.embedded:
            return self.spawn("serve", ["django", "serve", "--port", self.port])
        return self.spawn("web", ["uvicorn", "inkover.asgi:application", "--port", self.port, "--lifespan", "off"])

    def health(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False, timeout=30)

    def wait_until_ready(self):
        until(lambda: (answer := self.health()) and answer.status_code == 200, 180, "/healthz")

    def client(self, user):
        """Logged in to the admin, and with a token for REST."""
        from inkover import api

        client = httpx.Client(base_url=self.url, trust_env=False, timeout=180)
        form = {"csrfmiddlewaretoken": client.get("/admin/login/").cookies["csrftoken"], "password": PASSWORD}
        assert client.post("/admin/login/", data=form | {"username": user.username}).is_redirect
        client.headers["Authorization"] = f"Bearer {api.create_token(actor=user)}"
        return client

    def logs(self):
        return {process.log.name: process.output for process in self.processes}

    def connections(self):
        from inkover_staging import sql

        counting = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
        return 0 if self.embedded else sql.fetch(counting)[0][0]


@contextmanager
def deployed(embedded, keep=False, **environment):
    """Migrated, with Django set up on it in this process. Gives it and its superuser. Once for each process."""
    folder = Path(tempfile.mkdtemp(prefix="inkover-deployment-"))
    for name in [name for name in os.environ if name.startswith(FOREIGN)]:
        del os.environ[name]
    os.environ |= {"DJANGO_SETTINGS_MODULE": "inkover.settings", "INKOVER_HOME": str(folder / "home"), **environment}
    site = Deployment(folder, embedded)
    try:
        if site.postgres:
            site.postgres.start()
            site.start_redis()
            os.environ |= {"DATABASE_URL": site.postgres.url, "REDIS_URL": f"redis://127.0.0.1:{site.redis_port}/0"}
        django.setup()
        from django.contrib.auth.models import User

        from inkover import database

        database.migrate()
        yield site, User.objects.create_superuser("benchmark", password=PASSWORD)
    finally:
        for process in reversed(site.processes):
            if embedded:  # Its worker is in a session of its own, and stops when told.
                process.terminate()
            process.kill()
        if site.postgres:
            site.postgres.stop()
        if keep:
            print(f"The logs and data are in {folder}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
