import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.workers import free_port, wait_for


def running():
    """The parent of each live process."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    return {int(pid): int(parent) for pid, parent, state in map(str.split, listing.splitlines()) if state[0] != "Z"}


def worker_of(server):
    (worker,) = [pid for pid, parent in running().items() if parent == server.pid]
    return worker


def test_it_serves_replaces_a_dead_worker_and_stops_on_ctrl_c(service):
    server = service.start("serve")
    status, page = service.get("/")
    assert status == 200 and "Log in | Inkover" in page
    assert "body" in service.get("/static/admin/css/base.css")[1]
    assert "Traceback" not in service.get("/nowhere")[1]
    assert "Traceback" not in server.output and "Warning" not in server.output
    assert service.get("/", Host="elsewhere.example")[0] == 400

    os.kill(worker_of(server), signal.SIGKILL)
    assert '"worker": "down"' in wait_for(lambda: (answer := service.get("/healthz"))[0] == 503 and answer[1])
    wait_for(lambda: service.get("/healthz")[0] == 200)

    worker = worker_of(server)
    os.killpg(server.pid, signal.SIGINT)
    assert server.wait() == 0
    assert worker not in running()
    assert {path.name for path in service.folder.iterdir()} == {"home", "0.log"}


def test_on_redis_a_killed_parent_leaves_no_worker(service, own_redis_url):
    server = service.start("serve", REDIS_URL=own_redis_url)
    worker = worker_of(server)
    os.kill(server.pid, signal.SIGKILL)
    wait_for(lambda: worker not in running())
    assert not Path(service.home, "broker").exists()


def test_a_port_in_use_is_named(service):
    with socket.create_server(("127.0.0.1", service.port)):
        result = service.run("serve", "--port", service.port)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert f"Port {service.port} is already in use" in result.stderr


@pytest.mark.parametrize(("name", "url"), [("REDIS_URL", "redis://{}"), ("DATABASE_URL", "postgres://me:s3cret@{}/db")])
def test_a_part_that_is_down_is_named(service, name, url):
    result = service.run("serve", "--port", 0, **{name: url.format(f"127.0.0.1:{free_port()}")})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "cannot be reached" in result.stderr and "s3cret" not in result.stderr


def test_a_wrong_model_is_named_before_anything_is_made(service):
    result = service.run("demo", "--port", 0, INKOVER_MODEL="gpt")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "INKOVER_MODEL" in result.stderr
