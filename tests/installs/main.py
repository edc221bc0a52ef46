"""The steps of .ci/installs, side by side."""

import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.installs import host
from tests.installs.places import ROOT, Place, Visitor
from tests.ports import free_port

OLDEST = "3.11"
IMPORT_EVERYTHING = """
import ast, importlib, pathlib, pkgutil

for name in ("inkover", "inkover_agents", "inkover_approvals", "inkover_staging", "inkover_audit"):
    for found in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        assert "site-packages" in (file := importlib.import_module(found.name).__file__)
        for node in ast.walk(ast.parse(pathlib.Path(file).read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):  # Those inside functions too.
                exec(ast.unparse(node), {})
import psycopg, redis
"""


def output(*command):
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def newest(place, *requirements):
    """But for Django, what uv.lock names is kept, so that nobody else's release can fail this step."""
    locked = output("uv", "export", "--frozen", "--no-hashes", "--no-emit-project", "--no-emit-package", "django")
    (constraints := place.folder / "locked.txt").write_text(locked)
    place.install(output(".ci/newest", "python"), "--constraints", constraints, *requirements)


def demo(place):
    visitor, log = Visitor(port := free_port()), place.start("inkover", "demo", "--port", str(port))
    password = place.wait_for(lambda: re.search(r"Password: (\w+)\n", log.read_text()), "the demo was up")[1]
    assert visitor.is_ready()
    visitor.log_in("admin", password)
    run = place.wait_for(visitor.ended_run, "the first run ended")
    assert run["status"] == "succeeded", run
    assert "Approve" in visitor.look_at("/admin/inkover_approvals/queue/")
    assert "/api/v1/runs/" in visitor.api("schema/")["paths"]
    visitor.api(f"changesets/{run['changeset']}/approve/", {})
    assert visitor.api(f"changesets/{run['changeset']}/")["counts"]["approved"] > 200
    (process := place.started.pop()[0]).terminate()
    assert process.wait(120) == 0, log.read_text()


def from_wheel(place, wheel):
    # A wheel's dependencies are not direct ones, so they are named again.
    direct = ["--resolution", "lowest-direct", "--requirements", ROOT / "pyproject.toml", "--extra", "mcp"]
    place.install(OLDEST, "--no-config", *direct, wheel)
    place.run("inkover", "shell", "-c", IMPORT_EVERYTHING)
    demo(place)


def from_git(place, wheel):
    newest(place, f"git+{ROOT.as_uri()}@{output('git', 'rev-parse', 'HEAD')}")
    demo(place)
    assert "needs the extra `mcp`" in place.run("inkover", "mcp_server", fails=True)


def in_host(place, wheel):
    newest(place, wheel, "openai-agents==0.30.0")
    host.use(place)


STEPS = {"wheel": from_wheel, "git": from_git, "host": in_host}


def attempt(name, place, wheel):
    began = time.monotonic()
    try:
        STEPS[name](place, wheel)
        print(f"{name}: passed in {time.monotonic() - began:.0f} s, on {place.versions()}", flush=True)
        return True
    except Exception:
        print(f"{name}: FAILED\n{traceback.format_exc()}{place.logs()}", flush=True)
        return False
    finally:
        place.close()


def main(names):
    if unknown := set(names) - STEPS.keys():
        return f"There is no step {min(unknown)!r}. There are: {', '.join(STEPS)}."
    signal.signal(signal.SIGTERM, lambda *args: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="inkover-installs-") as scratch, ThreadPoolExecutor() as pool:
        output("uv", "build", "--quiet", "--wheel", "--out-dir", scratch)
        [wheel] = Path(scratch).glob("*.whl")
        places = {name: Place(Path(scratch, name)) for name in names or STEPS}
        try:
            steps = [pool.submit(attempt, name, place, wheel) for name, place in places.items()]
            return 0 if all([step.result() for step in steps]) else 1  # noqa: C419  Each is waited for.
        finally:
            for place in places.values():
                place.close()
