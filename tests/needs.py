"""Parts that a plain checkout may lack. Without one a test skips, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest
from django.db import connection


def lacking(reason):
    if os.environ.get("INKOVER_TEST_STRICT"):
        pytest.fail(f"CI must provide this: {reason}", pytrace=False)
    pytest.skip(reason)


def postgres():
    """For a test that means nothing on SQLite. CI runs it in its PostgreSQL pass."""
    if connection.vendor != "postgresql":
        (lacking if os.environ.get("INKOVER_TEST_STRICT") == "services" else pytest.skip)(
            "needs DATABASE_URL=postgres://…"
        )


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(f"needs {names[0]} on PATH")


def chromium():
    """The shell is Chromium without its window, and takes less than half the work."""
    return program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def real_data(name):
    if not os.environ.get("INKOVER_TEST_DATA"):
        pytest.skip("needs INKOVER_TEST_DATA, a folder with the public beers and csv-spectrum files")
    return Path(os.environ["INKOVER_TEST_DATA"]) / name
