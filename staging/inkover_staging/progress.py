"""A job's progress. It has to be seen while the job's transaction is still open, so it cannot go in a table."""

from contextlib import suppress
from pathlib import Path

from django.db import connection

from inkover_staging import sql


def _file(job_id: int) -> Path:
    return Path(f"{connection.settings_dict['NAME']}-job-{job_id}")


def publish(job_id: int, done: int) -> None:
    """PostgreSQL shows a session's name to other sessions at once. SQLite is on one machine, so a file serves."""
    if sql.on_postgres():
        sql.fetch("SELECT set_config('application_name', %s, true)", [f"inkover job {job_id}: {done}"])
    else:
        with suppress(OSError):
            _file(job_id).write_text(str(done))


def read(job_id: int) -> int | None:
    """How many values are done, or None if no worker is at it."""
    if sql.on_postgres():
        found = sql.fetch(
            "SELECT split_part(application_name, ': ', 2) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name LIKE %s",
            [f"inkover job {job_id}: %"],
        )
        return int(found[0][0]) if found else None
    try:
        return int(_file(job_id).read_text() or 0)
    except OSError:
        return None


def clear(job_id: int) -> None:
    if not sql.on_postgres():
        _file(job_id).unlink(missing_ok=True)
