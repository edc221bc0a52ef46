"""A backup is a folder: the database at one instant, and what the data folder holds that cannot be made again."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from inkover import environment
from inkover_agents import conf
from inkover_audit.log import EventType
from inkover_staging import access, pulses, sql
from inkover_staging.commands import OPERATOR
from inkover_staging.errors import Conflict, InvalidInput

MANIFEST, KEY = "backup.json", "secret-key"
DUMPS = {"postgresql": "database.dump", "sqlite": "database.sqlite3"}

RESTORED = EventType("backup.restored", "Restored a backup")


def back_up(folder: Path) -> bool:
    """The service may be running. The folder appears whole or not at all. Says whether the secret key is in it."""
    if folder.exists():
        raise Conflict(f"{folder} exists. Name a new folder.")
    own_key = not environment.text("INKOVER_SECRET_KEY")
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        (draft := Path(scratch, "backup")).mkdir(mode=0o700)
        if sql.on_postgres():
            _run("pg_dump", "--format=custom", f"--file={draft / DUMPS['postgresql']}")
        else:
            sql.execute("VACUUM INTO %s", [str(draft / DUMPS["sqlite"])])
        for name in [conf.FILE, KEY] if own_key else [conf.FILE]:
            if (settings.INKOVER_HOME / name).exists():
                shutil.copy(settings.INKOVER_HOME / name, draft)
        about = {"database": connection.vendor, "at": timezone.now().isoformat(), "key": pulses.fingerprint()}
        (draft / MANIFEST).write_text(json.dumps(about))
        for path in draft.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
    return own_key


def restore(folder: Path, *, new_key: bool = False) -> str:
    """Into an empty database, so that nothing is ever overwritten. Gives the time of the backup."""
    about = _manifest(folder)
    if about["database"] != connection.vendor:
        raise InvalidInput(f"This is a backup of {about['database']}, and the database here is {connection.vendor}.")
    if connection.introspection.table_names():
        raise Conflict("The database is not empty. Restore into a new one, or with a new INKOVER_HOME.")
    takes_key = (folder / KEY).exists() and not environment.text("INKOVER_SECRET_KEY")
    known = map(pulses.fingerprint, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS])
    if not (takes_key or new_key or about["key"] in known):
        raise Conflict(
            "This backup was made under another secret key. Set INKOVER_SECRET_KEY to that one, "
            "or pass --new-key and enter the stored API keys and webhooks again."
        )
    _load(folder / DUMPS[connection.vendor])
    if takes_key:
        shutil.copy(folder / KEY, settings.INKOVER_HOME)
    if (folder / conf.FILE).exists() and not (settings.INKOVER_HOME / conf.FILE).exists():
        shutil.copy(folder / conf.FILE, settings.INKOVER_HOME)
    return about["at"]


def log_restore(made_at: str) -> None:
    RESTORED.record(access.default_organization(), actor=OPERATOR, organization_id=None, made_at=made_at)


def _manifest(folder: Path) -> dict[str, str]:
    try:
        about = json.loads((folder / MANIFEST).read_text())
        return {name: str(about[name]) for name in ("database", "at", "key")}
    except (OSError, ValueError, LookupError, TypeError):
        raise InvalidInput(f"{folder} is no backup: it has no {MANIFEST} that can be read.") from None


def _load(dump: Path) -> None:
    if sql.on_postgres():
        _run("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(dump))
        return
    try:
        with closing(sqlite3.connect(f"{dump.resolve().as_uri()}?immutable=1&mode=ro", uri=True)) as source:
            if source.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")
            source.backup(connection.connection)
    except sqlite3.Error as error:
        raise InvalidInput(f"{dump} cannot be restored: {error}.") from None


def _run(program: str, *options: str) -> None:
    """One of PostgreSQL's own tools. The password goes in its environment, where no process list shows it."""
    (_, *address, name), secrets = connection.client.settings_to_cmd_args_env(connection.settings_dict, [])
    if shutil.which(program) is None:
        raise InvalidInput(f"{program} is not on PATH. Install PostgreSQL's client, at least as new as the server.")
    command = [program, *address, f"--dbname={name}", "--no-password", *options]
    done = subprocess.run(command, env={**os.environ, **(secrets or {})}, capture_output=True, text=True)
    if done.returncode:
        raise InvalidInput(done.stderr.strip() or f"{program} ended with code {done.returncode}.")
