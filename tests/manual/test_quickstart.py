"""The quickstart and the first REST calls, typed into a shell."""

import os
import subprocess
import sys
from pathlib import Path

from tests import needs
from tests.manual import pages
from tests.service.conftest import service  # noqa: F401
from tests.table_runs import cleaner


def shell(service, code, **env):  # noqa: F811
    env = service.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | env
    done = subprocess.run(["bash", "-ec", code], env=env, cwd=service.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_quickstart_and_the_rest_example(service, model):  # noqa: F811
    needs.program("curl")
    model.script(cleaner.tidy)
    service.start("demo")
    [(_, calls)] = pages.blocks("docs/rest.md")[:1]
    said = shell(service, calls.replace("http://127.0.0.1:8000", service.url), no_proxy="127.0.0.1")
    assert ('"applied":1' in said, '"restored":1' in said, '"error"' in said) == (True, True, False)

    [(_, towns), (_, importing)] = pages.blocks("docs/quickstart.md", "2. Import a table")
    [(_, agent), (_, running)] = pages.blocks("docs/quickstart.md", "4. Describe an agent, and run it")
    (service.folder / "towns.csv").write_text(towns)
    (service.folder / "tidy-towns.yaml").write_text(agent)
    assert shell(service, importing + running, **model.environment()).endswith(towns)
    assert "1,Madison,WI\n2,Bend,OR\n" in shell(service, "inkover export_table towns --effective")
