import json
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from inkover import api
from inkover_staging import encryption, sql
from tests import needs
from tests.verbs import approved

AFTER_RESTORE = """
import json, sys, django
django.setup()
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import IntegrityError
from inkover import api, environment
from inkover_audit.models import Event
from inkover_staging import encryption
from inkover_staging.models import Changeset

call_command("restore", sys.argv[1])
settings.SECRET_KEY = environment.secret_key(settings.INKOVER_HOME)  # As the next process would.
user = User.objects.get(username="owner")
towns = lambda: [record.live["town"] for record in api.read("towns", actor=user)]
seen = [towns(), len(api.rollback(Changeset.objects.get(), actor=user).restored), towns()]
call_command("verify")
try:
    Event.objects.filter(name="backup.restored").delete()
except IntegrityError:
    seen.append("guarded")
print(json.dumps([*seen, encryption.decrypt(sys.argv[2], "The key", "")]))
"""


@pytest.fixture
def empty_database():
    """The environment that names one."""
    if not sql.on_postgres():
        yield {}
        return
    needs.program("pg_dump")
    about = connection.settings_dict
    sql.execute(f"CREATE DATABASE {(name := about['NAME'] + '_restored')}")
    yield {"DATABASE_URL": "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/".format(**about) + name}
    sql.execute(f"DROP DATABASE {name}")


def test_a_restored_backup_verifies_rolls_back_and_keeps_its_guards_and_key(
    transactional_db, owner, service, empty_database, tmp_path
):
    (file := tmp_path / "towns.csv").write_text("town\nBend OR\n")
    api.import_table(file, name="towns", actor=owner)
    try:
        approved(owner, "towns", {"key": 1, "values": {"town": "Bend"}})
        call_command("backup", tmp_path / "backup")
        with pytest.raises(CommandError, match="exists"):
            call_command("backup", tmp_path / "backup")
        with pytest.raises(CommandError, match="not empty"):
            call_command("restore", tmp_path / "backup")
    finally:
        api.delete_table("towns", actor=owner)

    env = service.env | empty_database | {"DJANGO_SETTINGS_MODULE": "inkover.settings"}
    refused = service.run("restore", tmp_path / "backup", INKOVER_SECRET_KEY="another" * 9, **empty_database)
    assert refused.returncode == 1 and "another secret key" in refused.stderr
    command = [sys.executable, "-c", AFTER_RESTORE, tmp_path / "backup", encryption.encrypt("sk-stored")]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [["Bend"], 1, ["Bend OR"], "guarded", "sk-stored"]


def test_what_is_no_backup_is_refused(db, tmp_path):
    with pytest.raises(CommandError, match="is no backup"):
        call_command("restore", tmp_path)
    with pytest.raises(CommandError, match="cannot be written"):
        call_command("backup", tmp_path / "missing/backup")
