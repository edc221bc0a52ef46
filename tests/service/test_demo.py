import csv
import re
import sqlite3
import threading
import urllib.parse
import urllib.request
from contextlib import closing

import pytest
from django.contrib.auth import get_user_model

from inkover.demo import cleanup, setup
from tests.model_server import call, say
from tests.workers import wait_for


def query(service, statement):
    with closing(sqlite3.connect(service.home / "inkover.sqlite3", timeout=30)) as database:
        return database.execute(statement).fetchall()


def runs(service):
    return dict(
        query(service, "SELECT name, status FROM inkover_agents_run JOIN inkover_agents_agent a ON a.id = agent_id")
    )


def can_log_in(service, password):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    url = f"{service.url}/admin/login/?next=/admin/"
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', opener.open(url).read().decode())[1]
    form = urllib.parse.urlencode({"username": "admin", "password": password, "csrfmiddlewaretoken": token})
    return "Log out" in opener.open(url, form.encode()).read().decode()


def test_the_demo_proposes_keeps_its_data_and_resumes_runs_that_a_stop_interrupted(service, model):
    demo = service.start("demo")
    password = re.search(r"Password: (\w+)", demo.output)[1]
    assert service.url in demo.output and "using no model" in demo.output
    wait_for(lambda: runs(service) == {"tidy-suppliers": "succeeded"})
    assert query(service, "SELECT count(*) FROM inkover_staging_proposal")[0][0] > 200
    assert demo.terminate() == 0

    stopping = threading.Event()

    def reply(request):
        stopping.wait(60)
        if not request.tools:
            return say({"payment_days": "7"})
        if request.messages[-1]["role"] == "tool":
            return say("Done.")
        return call("propose_changes", changes=[{"key": "S0001", "values": {"category": "Office"}, "reason": "Tape."}])

    model.script(reply)
    demo = service.start("demo", **model.environment())
    assert f"Password: {password}\n" in demo.output and can_log_in(service, password)
    wait_for(lambda: len(model.requests) == 2)
    demo.terminate(wait=False)
    demo.wait_until_it_prints("Warm shutdown")
    stopping.set()
    assert demo.wait() == 0
    assert runs(service)["read-payment-terms"] == "queued"

    service.start("demo", **model.environment())
    wait_for(lambda: list(runs(service).values()) == ["succeeded"] * 3)
    by_run = "SELECT count(*) FROM inkover_staging_proposal GROUP BY changeset_id ORDER BY changeset_id"
    assert query(service, by_run)[1:] == [(1,), (30,)]
    assert query(service, "SELECT count(*) FROM inkover_agents_run") == [(3,)]


def test_a_password_that_someone_chose_is_kept_and_never_printed(db, settings, tmp_path):
    settings.INKOVER_HOME = tmp_path
    user, password = setup.admin_user()
    assert user.check_password(password) and (tmp_path / "demo-password").stat().st_mode & 0o777 == 0o600
    user.set_password("chosen")
    user.save()
    assert setup.admin_user() == (user, None)
    assert get_user_model().objects.get().check_password("chosen")


CLEAN = {"name": "McRae Tools", "email": "a@b.example", "phone": "+1 608 555 0100", "country": "US"}
CLEAN |= {"city": "Des Moines", "state": "IA"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, []),
        ({"name": " OAK  MILLS"}, [{"name": "Oak Mills"}]),
        ({"email": "mailto:A@B.example", "country": "U.S."}, [{"email": "a@b.example"}, {"country": "US"}]),
        ({"phone": "(608) 555-0100"}, [{"phone": "+1 608 555 0100"}]),
        ({"city": "Des Moines, IA", "state": ""}, [{"city": "Des Moines", "state": "IA"}]),
        ({"phone": "555-0100", "email": "Ask at the desk", "city": "Madison WI"}, []),
    ],
)
def test_the_rules_fix_what_is_sure_and_leave_the_rest(given, expected):
    assert [values for values, _ in cleanup.fixes(CLEAN | given)] == expected


def test_the_sample_is_clean_after_one_pass():
    with (setup.FOLDER / "suppliers.csv").open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    for record in records:
        for values, _ in list(cleanup.fixes(record)):
            record |= values
    assert len(records) == 300
    assert all(record["email"].endswith(".example") and record["state"] in cleanup.STATES for record in records)
    assert not [fix for record in records for fix in cleanup.fixes(record)]
