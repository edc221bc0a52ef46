from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from inkover import lanes
from inkover.celery import app
from inkover_staging.models import Organization
from tests.service.tasks import hold, rename
from tests.workers import on_both_brokers, wait_for

TASKS = "--include=tests.service.tasks"


def waiting(lane):
    with app.connection() as connection:
        return connection.default_channel._size(lane)


@on_both_brokers
def test_long_runs_do_not_hold_up_the_tick_and_waiting_ones_survive_a_stop(workers, organization, tmp_path):
    for number in range(6):
        hold.delay(str(tmp_path / f"started{number}"), str(tmp_path / "release"))
    worker = workers.start(TASKS, env={"INKOVER_CONCURRENCY": "1", "TICK_FILE": str(tmp_path / "tick")}, wait=False)
    workers.beat()
    wait_for((tmp_path / "started0").exists)
    wait_for((tmp_path / "tick").exists)
    assert len(list(tmp_path.glob("started*"))) == 1

    worker.terminate(wait=False)
    worker.wait_until_it_prints("Warm shutdown")
    (tmp_path / "release").touch()
    assert worker.wait() == 0
    assert len(list(tmp_path.glob("started*"))) < 6

    rename.delay()
    workers.start(TASKS, env={"NEW_NAME": "Renamed"}, wait=False)
    wait_for(Organization.objects.filter(name="Renamed").exists)
    wait_for(lambda: len(list(tmp_path.glob("started*"))) == 6)


@on_both_brokers
def test_each_task_takes_its_lane(broker):
    for name in ("inkover.tick", "inkover.decide", "inkover.deliver", "a.b", "c.d", "e.f"):
        app.send_task(name)
    assert {lane: waiting(lane) for lane in lanes.ALL} == {"ticks": 1, "people": 2, "runs": 3}


def test_the_embedded_broker_hands_each_message_to_one_taker(tmp_path):
    def take_all(number):
        with app.connection(transport_options={"folder": str(tmp_path)}) as connection:
            channel, taken = connection.default_channel, []
            for item in range(50):
                channel._put("runs", [number, item])
            try:
                while True:
                    taken.append(channel._get("runs"))
            except Empty:
                return taken

    with ThreadPoolExecutor(4) as threads:
        taken = [message for messages in threads.map(take_all, range(4)) for message in messages]
    assert sorted(taken) == [[number, item] for number in range(4) for item in range(50)]
