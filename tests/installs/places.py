"""An environment outside the checkout, the programs that run in it, and a visitor. It needs no package."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 300
# What would lead a program back to the checkout, or to a developer's own services.
INHERITED = re.compile(r"(INKOVER|DJANGO|CELERY|OPENAI|ANTHROPIC)_.*|(DATABASE|REDIS|EMAIL)_URL|PYTHONPATH|VIRTUAL_ENV")


class Place:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.work = folder / "work"
        self.work.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not INHERITED.fullmatch(name)}
        self.env |= {"PATH": f"{folder}/env/bin:{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"}

    def install(self, python, *arguments):
        self.run("uv", "venv", "--quiet", "--python", python, self.folder / "env")
        self.run("uv", "pip", "install", "--quiet", "--python", self.folder / "env", *arguments)

    def versions(self):
        said = "import django, platform; print(f'Python {platform.python_version()}, Django {django.__version__}')"
        return self.run("python", "-c", said).strip()

    def run(self, *command, fails=False):
        """What it printed."""
        merged = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=self.work, env=self.env, timeout=2 * PATIENCE, **merged)
        assert bool(done.returncode) == fails, f"{command} ended with {done.returncode}:\n{done.stdout}"
        return done.stdout

    def start(self, *command):
        """Gives its log."""
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = subprocess.Popen(command, cwd=self.work, env=self.env, start_new_session=True, **streams)
        self.started.append((process, log))
        return log

    def wait_for(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert all(process.poll() is None for process, _ in self.started), f"A program ended before {what}."
            assert time.monotonic() < deadline, f"Waited in vain until {what}."
            time.sleep(0.2)
        return value

    def logs(self):
        return "".join(f"\n--- {process.args}\n{log.read_text()[-5000:]}" for process, log in self.started)

    def close(self):
        for process, _ in reversed(self.started):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Visitor:
    """A browser without JavaScript. REST takes its session too."""

    def __init__(self, port):
        self.url, self.cookies = f"http://127.0.0.1:{port}", urllib.request.HTTPCookieProcessor()
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), self.cookies)

    def get(self, path, data=None, **headers):
        headers["X-CSRFToken"] = next((c.value for c in self.cookies.cookiejar if c.name == "csrftoken"), "")
        try:
            with self.opener.open(urllib.request.Request(self.url + path, data, headers), timeout=PATIENCE) as response:
                return response.read().decode()
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{path} answered {error.code}: {error.read().decode()[:1000]}") from None

    def post(self, path, **form):
        return self.get(path, urllib.parse.urlencode(form).encode())

    def api(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        return json.loads(self.get(f"/api/v1/{path}", data, **{"Content-Type": "application/json"}))

    def is_ready(self):
        with suppress(OSError, AssertionError):
            return self.get("/healthz")
        return False

    def log_in(self, name, password):
        self.get("/admin/login/")
        assert "Log out" in self.post("/admin/login/?next=/admin/", username=name, password=password)

    def ended_run(self):
        """The first run, once it has ended."""
        runs = self.api("runs/")["results"]
        return runs[-1] if runs and runs[-1]["status"] not in ("queued", "running") else None

    def look_at(self, path):
        """A page, with each style sheet and script that it names."""
        page = self.get(path)
        assert all(map(self.get, re.findall(r'"(/static/[^"]+\.(?:css|js))"', page)))
        return page
