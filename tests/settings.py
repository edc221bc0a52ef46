"""The standalone settings, in a scratch folder, with a host app beside Inkover's."""

import atexit
import json
import os
import re
import shutil
import tempfile

from inkover_staging import garbage

garbage.collect_less_often()

if "INKOVER_TEST_HOME" not in os.environ:  # Processes that a test starts share their parent's folder.
    os.environ["INKOVER_TEST_HOME"] = tempfile.mkdtemp(prefix="inkover-tests-")
    atexit.register(shutil.rmtree, os.environ["INKOVER_TEST_HOME"], ignore_errors=True)
os.environ["INKOVER_HOME"] = os.environ["INKOVER_TEST_HOME"]

# No test reaches a developer's own queues or mail. tests/workers.py uses REDIS_URL, under a prefix of its own.
if "REDIS_URL" in os.environ:
    os.environ["INKOVER_TEST_REDIS_URL"] = os.environ.pop("REDIS_URL")
for name in list(os.environ):
    if re.fullmatch(r"CELERY_(?!SKIP_CHECKS).*|EMAIL_URL|INKOVER_URL", name):
        del os.environ[name]

from inkover.settings import *  # noqa: E402, F403
from inkover.settings import DATABASES, INKOVER_HOME, INSTALLED_APPS  # noqa: E402

INSTALLED_APPS = [*INSTALLED_APPS, "tests.shop", "tests.quirks"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Or each test client would list every static file first.

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, not memory, so that threads and workers reach it.
    DATABASES["default"]["TEST"] = {"NAME": str(INKOVER_HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"  # It need not survive a power cut.
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_inkover_{os.getpid()}"}

if "INKOVER_TEST_WORKER" in os.environ:  # Set by tests/workers.py for the processes that it starts.
    given = json.loads(os.environ["INKOVER_TEST_WORKER"])
    DATABASES["default"]["NAME"] = given["database"]
    globals().update(given["settings"])
