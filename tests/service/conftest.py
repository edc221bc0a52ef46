import os
import subprocess
import sys
import urllib.request

import pytest

from tests.workers import ROOT, Process, free_port, wait_for

OURS = ("INKOVER_", "DJANGO_", "DATABASE_URL", "OPENAI_", "ANTHROPIC_")


class Service:
    """The `inkover` command as a new user has it: no settings but a fresh INKOVER_HOME."""

    def __init__(self, folder):
        self.folder, self.home, self.port, self.started = folder, folder / "home", free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
        self.env["INKOVER_HOME"] = str(self.home)

    def run(self, *arguments, **env):
        command = [sys.executable, ROOT / "manage.py", *map(str, arguments)]
        return subprocess.run(command, env=self.env | env, cwd=self.folder, capture_output=True, text=True, timeout=90)

    def start(self, command, **env):
        command = [sys.executable, ROOT / "manage.py", command, "--port", str(self.port)]
        self.started.append(Process(command, self.folder / f"{len(self.started)}.log", self.env | env, self.folder))
        self.started[-1].wait_until_it_prints("Ctrl-C")
        wait_for(lambda: self.get("/healthz")[0] == 200)
        return self.started[-1]

    def get(self, path, **headers):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(self.url + path, headers=headers), timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()


@pytest.fixture
def service(tmp_path):
    service = Service(tmp_path)
    yield service
    for process in service.started:
        process.kill()
        print(process.output)
