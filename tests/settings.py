"""The standalone settings, in a scratch folder, with a host app beside Inkover's."""

import atexit
import os
import shutil
import tempfile

if "INKOVER_TEST_HOME" not in os.environ:  # Processes that a test starts share their parent's folder.
    os.environ["INKOVER_TEST_HOME"] = tempfile.mkdtemp(prefix="inkover-tests-")
    atexit.register(shutil.rmtree, os.environ["INKOVER_TEST_HOME"], ignore_errors=True)
os.environ["INKOVER_HOME"] = os.environ["INKOVER_TEST_HOME"]

from inkover.settings import *  # noqa: F403
from inkover.settings import DATABASES, INKOVER_HOME, INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.shop"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, not memory, so that threads and workers reach it.
    DATABASES["default"]["TEST"] = {"NAME": str(INKOVER_HOME / "test.sqlite3")}
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_inkover_{os.getpid()}"}
