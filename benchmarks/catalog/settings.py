"""The standalone settings in a scratch folder, with the peers installed and a table for each."""

import atexit
import os
import shutil
import tempfile

# Processes that a benchmark starts share its folder and its database.
if not (SCRATCH := os.environ.get("INKOVER_BENCHMARK_DATABASE")):
    os.environ["INKOVER_HOME"] = tempfile.mkdtemp(prefix="inkover-benchmark-")
    atexit.register(shutil.rmtree, os.environ["INKOVER_HOME"], ignore_errors=True)

from inkover.settings import *  # noqa: F403
from inkover.settings import DATABASES, INKOVER_HOME, INSTALLED_APPS

POSTGRES = "postgresql" in DATABASES["default"]["ENGINE"]
INSTALLED_APPS = [*INSTALLED_APPS, "reversion", *(["pghistory", "pgtrigger"] if POSTGRES else []), "benchmarks.catalog"]
DATABASES["default"]["TEST"] = {
    "NAME": f"inkover_benchmark_{os.getpid()}" if POSTGRES else str(INKOVER_HOME / "benchmark.sqlite3"),
    "MIGRATE": False,
}
if SCRATCH:
    DATABASES["default"]["NAME"] = SCRATCH
    MIGRATION_MODULES = {app.split(".apps.")[0].rpartition(".")[2]: None for app in INSTALLED_APPS}
PGTRIGGER_INSTALL_ON_MIGRATE = True
