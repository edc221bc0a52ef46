from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.db import connection

from inkover import api
from inkover_agents.models import Run, Schedule
from inkover_agents.runtime import runner
from inkover_agents.schedules import firing, timing
from tests.model_server import error
from tests.table_runs import cleaner
from tests.workers import on_both_brokers, wait_for

JSON = {"content_type": "application/json"}


@pytest.fixture
def schedule(beers, owner):
    beers(2)
    api.save_agent(cleaner.definition(), actor=owner)
    return lambda **parts: api.save_schedule("tidy-beers", **{"every": "1 hour", "actor": owner} | parts)


def fire(schedule, late=timedelta(0), work=True):
    schedule.refresh_from_db()
    firing.fire_due(schedule.next_at + late)
    for run in Run.objects.filter(status="queued") if work else ():
        runner.execute(run.pk)
    schedule.refresh_from_db()


def slots(start, cron="", every=None, count=3):
    start = datetime.fromisoformat(start).replace(tzinfo=UTC)
    found, moment, when = [], start, timing.parse(cron, every, "Europe/Berlin", start)
    for _ in range(count):  # As the scheduler does: each from a moment after the one before.
        found.append(when.coming(moment + timedelta(seconds=3), 1)[0])
        moment = found[-1].astimezone(UTC)
    return [slot.strftime("%d %H:%M %Z") for slot in found]


def test_slots_are_right_across_daylight_saving_changes():
    assert slots("2027-03-27 00:00", "30 2 * * *") == ["27 02:30 CET", "28 03:00 CEST", "29 02:30 CEST"]
    assert slots("2027-10-30 00:00", "30 2 * * *") == ["30 02:30 CEST", "31 02:30 CEST", "01 02:30 CET"]
    assert slots("2027-10-30 23:30", "0 * * * *") == ["31 02:00 CEST", "31 02:00 CET", "31 03:00 CET"]
    assert slots("2027-10-30 23:00", every="1h") == ["31 02:00 CEST", "31 02:00 CET", "31 03:00 CET"]
    assert slots("2027-03-26 08:00", every="1 day") == ["27 09:00 CET", "28 09:00 CEST", "29 09:00 CEST"]
    # A scheduler that starts within the repeated hour does not do that night twice.
    assert slots("2027-10-31 01:10", "30 2 * * *", count=1) == ["01 02:30 CET"]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"cron": "0 0 * * *"}, "either"),
        ({"every": None, "cron": "61 * * * *"}, "minute"),
        ({"every": None, "cron": "* * * * * *"}, "five parts"),
        ({"every": None, "cron": "0 0 30 2 *"}, "day"),
        ({"every": "2 months"}, "366 days"),
        ({"every": "5 ms"}, "366 days"),
        ({"timezone": "Mars/Olympus"}, "no time zone"),
        ({"timezone": "Europe"}, "no time zone"),
        ({"max_failures": 0}, "max_failures"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, parts, message):
    with pytest.raises(api.InkoverError, match=message):
        schedule(**parts)


def test_schedulers_at_once_start_one_run(transactional_db, broker, schedule):
    due, together = schedule().next_at, Barrier(4)

    def scheduler(_):
        together.wait()
        firing.fire_due(due)
        connection.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(scheduler, range(4)))
    assert (Run.objects.count(), Schedule.objects.get().slots.count()) == (1, 1)


def test_downtime_makes_one_run_and_runs_never_overlap(schedule):
    hourly = schedule()
    first = hourly.next_at
    fire(hourly, late=timedelta(days=3, minutes=5), work=False)
    assert (Run.objects.count(), hourly.next_at) == (1, first + timedelta(days=3, hours=1))
    fire(hourly)
    assert hourly.slots.latest("due_at").note == f"Run {Run.objects.get().pk} was still going."
    fire(hourly)
    assert Run.objects.count() == 2


def test_repeated_failures_pause_it_until_it_is_resumed(model, schedule, owner):
    model.script(error(401))
    hourly = schedule(max_failures=2)
    for _ in range(3):
        fire(hourly)
    assert (Run.objects.count(), hourly.next_at) == (2, None) and "last 2 runs did not succeed" in hourly.paused
    api.resume_schedule(hourly, actor=owner)
    Schedule.objects.update(next_at=hourly.slots.latest("due_at").due_at + timedelta(hours=1))
    fire(hourly)
    assert (Run.objects.count(), hourly.paused) == (3, "")


def test_it_pauses_once_its_user_has_lost_the_role(schedule, editor):
    hourly = schedule(actor=editor, max_failures=1)
    editor.is_active = False
    editor.save()
    fire(hourly)
    fire(hourly)
    assert "editor is not active" in hourly.paused and not Run.objects.exists()


def test_a_backlog_pauses_it(schedule):
    hourly = schedule(max_backlog=3)
    fire(hourly)
    fire(hourly)
    assert (Run.objects.count(), hourly.paused) == (1, "4 proposals of its runs await review, and its limit is 3.")


def test_a_person_pauses_it_at_rollback(schedule, reviewer, client):
    fire(hourly := schedule())
    client.force_login(reviewer)
    url = f"/api/v1/runs/{Run.objects.get().pk}/rollback/"
    assert client.get(url).json()["schedule"] == "tidy-beers: Every hour"
    assert client.post(url, {}, **JSON).status_code == 200 and Schedule.objects.get().paused == ""
    assert client.post(url, {"pause_schedule": True}, **JSON).status_code == 200
    hourly.refresh_from_db()
    assert "reviewer paused it when rolling back" in hourly.paused and hourly.history.first().history_user == reviewer


def test_rest_keeps_schedules_for_editors_and_shows_them_to_members(schedule, client, editor, viewer, outsider):
    client.force_login(editor)
    made = client.post(
        "/api/v1/schedules/", {"agent": "tidy-beers", "cron": "30 2 * * *", "timezone": "Asia/Tokyo"}, **JSON
    )
    url = f"/api/v1/schedules/{made.json()['id']}/"
    assert [moment[10:] for moment in made.json()["next_runs"]] == ["T02:30:00+09:00"] * 5
    assert client.patch(url, {"every": "90m"}, **JSON).json().items() >= {"cron": "", "every": "90 minutes"}.items()
    assert client.patch(url, {"max_backlog": 5}, **JSON).json()["every"] == "90 minutes"
    assert client.post(f"{url}pause/").json()["next_runs"] == []
    assert len(client.post(f"{url}resume/").json()["next_runs"]) == 5
    for user, statuses in ((viewer, [200, 403, 403, 403]), (outsider, [404] * 4)):
        client.force_login(user)
        responses = [client.get(url), client.post(f"{url}pause/"), client.patch(url, {}, **JSON), client.delete(url)]
        assert [response.status_code for response in responses] == statuses
    client.force_login(editor)
    assert client.delete(url).status_code == 204 and not Schedule.objects.exists()


@on_both_brokers
def test_a_schedule_fires_through_real_beat(workers, schedule):
    often = schedule(every="1 second")
    workers.start(wait=False)
    workers.beat()
    workers.beat()
    wait_for(lambda: Run.objects.filter(status="succeeded").count() >= 2)
    first, second = Run.objects.filter(slot__schedule=often).order_by("pk")[:2]
    assert (first.output, second.output) == ({"records": 2, "pending": 4}, {"records": 0, "skipped": 2})
    assert first.finished_at < second.at


def test_the_builder_cannot_have_a_schedule(editor):
    with pytest.raises(api.InkoverError, match="does not run by itself"):
        api.save_schedule(api.open_builder(actor=editor).agent, every="1 day", actor=editor)
