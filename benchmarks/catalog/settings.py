"""The standalone settings in a scratch folder, with the peers installed and a table for each."""

import atexit
import os
import shutil
import tempfile

os.environ["INKOVER_HOME"] = tempfile.mkdtemp(prefix="inkover-benchmark-")
atexit.register(shutil.rmtree, os.environ["INKOVER_HOME"], ignore_errors=True)

from inkover.settings import *  # noqa: E402, F403
from inkover.settings import DATABASES, INKOVER_HOME, INSTALLED_APPS  # noqa: E402

POSTGRES = "postgresql" in DATABASES["default"]["ENGINE"]
INSTALLED_APPS = [*INSTALLED_APPS, "reversion", *(["pghistory", "pgtrigger"] if POSTGRES else []), "benchmarks.catalog"]
DATABASES["default"]["TEST"] = {
    "NAME": f"inkover_benchmark_{os.getpid()}" if POSTGRES else str(INKOVER_HOME / "benchmark.sqlite3"),
    "MIGRATE": False,
}
PGTRIGGER_INSTALL_ON_MIGRATE = True
