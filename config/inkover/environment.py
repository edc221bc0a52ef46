"""Reading the environment. A wrong setting ends the process with one line that names it, and never shows a secret."""

import logging
import os
import re
import secrets
import tempfile
import warnings
import zoneinfo
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import SplitResult, urlsplit

from environ import Env


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def wrong(name: str, why: str) -> NoReturn:
    raise SystemExit(f"{name} {why}.")


def count(name: str, default: int, most: int = 1000, least: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or not least <= int(value) <= most:
        wrong(name, f"must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def url(name: str, *schemes: str) -> SplitResult | None:
    if not text(name):
        return None
    try:
        parts = urlsplit(text(name))
        _ = parts.port
    except ValueError:
        wrong(name, "has a wrong host or port. Percent-encode any of / ? # [ ] in a password")
    if parts.scheme not in schemes:
        wrong(name, f"must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return parts


def _host_project() -> Path | None:
    """Another project's manage.py: here or above, or one folder below the root of this repository."""
    for folder in (here := Path.cwd(), *here.parents):
        is_root = (folder / ".git").exists()
        for script in (folder / "manage.py", *(folder.glob("*/manage.py") if is_root else ())):
            with suppress(OSError):
                return None if re.search(rb"\binkover\.(cli|settings)\b", script.read_bytes()) else script
        if is_root:
            break
    return None


def home() -> Path:
    unasked = not text("INKOVER_HOME") and text("DJANGO_SETTINGS_MODULE") == "inkover.settings"
    if unasked and (script := _host_project()):
        raise SystemExit(
            f"This is a Django project, and `inkover` would not use its database. Run `python {script}` in its place. "
            "For the standalone service, with a database of its own, set INKOVER_HOME to a folder."
        )
    folder = Path(text("INKOVER_HOME", ".inkover")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        wrong("INKOVER_HOME", f"must be a folder that can be written: {folder}: {error.strerror}")
    return folder


def secret_key(folder: Path) -> str:
    if given := text("INKOVER_SECRET_KEY"):
        return given if len(given) >= 50 else wrong("INKOVER_SECRET_KEY", "must be at least 50 characters long")
    kept = folder / "secret-key"
    try:
        if not kept.exists():
            # The draft has mode 0600. Linking it is atomic, so processes that start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(50), file=draft, flush=True)
                os.link(draft.name, kept)
        return kept.read_text().strip() or wrong("INKOVER_HOME", f"holds an empty key: delete {kept}")
    except OSError as error:
        wrong("INKOVER_HOME", f"cannot keep the secret key: {kept}: {error.strerror}")


def database(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(folder / "inkover.sqlite3")}
    if url("DATABASE_URL", "postgres", "postgresql", "sqlite"):
        with warnings.catch_warnings(action="ignore"):
            config = Env.db_url_config(text("DATABASE_URL"))
        if config.get("NAME", "") in ("", ":memory:"):
            wrong("DATABASE_URL", "must name a database, as in postgres://user:password@host/name")
    options: dict[str, Any] = {"connect_timeout": 10}
    if config["ENGINE"].endswith("sqlite3"):
        # Without secure_delete, a row that was deleted before an erasure would stay in the file's free pages.
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 120, "init_command": pragmas}
    return {**config, "OPTIONS": options | config.get("OPTIONS", {})}


def redis_url() -> str:
    parts = url("REDIS_URL", "redis", "rediss")
    if parts and not (parts.path.strip("/") or "0").isdecimal():
        wrong("REDIS_URL", "must end in the number of a database, as in redis://host:6379/0")
    return text("REDIS_URL")


def public_url() -> SplitResult | None:
    parts = url("INKOVER_URL", "https", "http")
    if parts and (not parts.hostname or parts.path.strip("/") or parts.username):
        wrong("INKOVER_URL", "must be a host with no path, as in https://inkover.example.com")
    return parts


def mail() -> dict[str, Any]:
    """Django's EMAIL_ settings. Without EMAIL_URL, mail is printed."""
    given = url("EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl", "consolemail", "filemail", "dummymail")
    return Env.email_url_config(text("EMAIL_URL") if given else "consolemail://")


def time_zone() -> str:
    name = text("INKOVER_TIME_ZONE", "UTC")
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        wrong("INKOVER_TIME_ZONE", f"must be a name such as Europe/Paris, not {name!r}")
    return name


def log_level() -> str:
    name = text("INKOVER_LOG_LEVEL", "WARNING").upper()
    if name not in logging.getLevelNamesMapping():
        wrong("INKOVER_LOG_LEVEL", f"must be DEBUG, INFO, WARNING or ERROR, not {name!r}")
    return name


def log_format() -> str:
    name = text("INKOVER_LOG_FORMAT", "text").lower()
    return name if name in ("text", "json") else wrong("INKOVER_LOG_FORMAT", f"must be text or json, not {name!r}")
