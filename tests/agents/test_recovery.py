"""Real workers, killed and stopped."""

import signal

import pytest
from django.utils import timezone

from inkover import api
from inkover_agents import leases, runs
from inkover_agents.endings import LeaseLost
from inkover_agents.models import Run, StepKind
from inkover_agents.runtime import runner
from inkover_audit.models import Event
from inkover_staging.models import Delivery
from tests.model_server import call
from tests.verbs import create, statuses, update
from tests.workers import on_both_brokers, wait_for

QUICK = {"INKOVER_AGENTS": {"lease_seconds": 2}}
RIGHTS = {"products": {"write": ["name", "price"], "create": True}}


def ended(run):
    wait_for(lambda: not Run.objects.get(pk=run.pk).active)
    run.refresh_from_db()
    finishes = Event.objects.filter(name="run.finished", subject_id=run.pk).count()
    return run.status, finishes, sorted(run.changeset.proposals.values_list("op", flat=True))


@on_both_brokers
def test_a_kill_before_the_checkpoint_and_a_task_delivered_twice(workers, model, define, editor, lamp):
    script = (call("propose_changes", changes=[update(lamp, name="Lamp"), create(name="Desk", price=5)]), "Done.")
    model.script(*script)
    doomed = workers.start(env={"INKOVER_TEST_DIE_AT": "1.0.result"}, settings=QUICK, wait=False)
    run = api.start_run(define(datasets=RIGHTS), actor=editor)
    assert doomed.wait() == -signal.SIGKILL
    printed = {"handlers": {"all": {"class": "logging.StreamHandler"}}, "root": {"handlers": ["all"], "level": "INFO"}}
    each_task = {"version": 1, "disable_existing_loggers": False, **printed}
    survivor = workers.start(settings=QUICK | {"LOGGING": each_task}, wait=False)
    workers.beat(every=0.2)
    assert ended(run) == ("succeeded", 1, ["create", "update"])
    assert (run.crashes, len(model.requests)) == (1, 2)  # Its first answer came from the log.

    model.script(script[0].but(delay=0.5), "Done.")
    run = api.start_run("tidy", actor=editor)
    runs.send(run.pk)
    assert ended(run) == ("succeeded", 1, ["create", "update"])
    runs.send(run.pk)
    wait_for(lambda: sum("inkover.run[" in line and "succeeded" in line for line in survivor.output.splitlines()) >= 4)
    assert ended(run) == ("succeeded", 1, ["create", "update"]) and len(model.requests) == 4


def test_sigterm_hands_the_run_back_and_the_worker_delivers_actions(workers, model, define, editor, lamp, tmp_path):
    worker = workers.start(wait=False)
    model.script(
        call("open_ticket", title="Help", confidence=1), call("wait_for_file", path=str(tmp_path / "go")), "Done."
    )
    run = api.start_run(define(tools=["open_ticket", "wait_for_file"]), actor=editor)
    wait_for(run.steps.filter(key="2.0").exists)
    api.approve(run.changeset, actor=editor)
    wait_for(Delivery.objects.filter(state="sent", result__ticket=7).exists)
    worker.terminate(wait=False)
    worker.wait_until_it_prints("Warm shutdown")
    (tmp_path / "go").touch()
    assert worker.wait() == 0
    run.refresh_from_db()
    assert (run.status, run.crashes, len(model.requests)) == ("queued", 0, 2)
    runner.execute(run.pk)
    assert ended(run) == ("succeeded", 1, ["action"]) and len(model.requests) == 3


def sweep():
    Run.objects.update(due_at=timezone.now())
    leases.sweep(15)
    return Run.objects.get().status


@pytest.fixture
def held(model, define, editor):
    run = api.start_run(define(), actor=editor)
    leases.claim(run.pk, 15)
    return runner.load(run.pk)


def test_a_lease_outlives_a_long_wait_for_the_lock(held):
    assert [sweep(), sweep()] == ["running", "running"]
    leases.sweep(15)  # Sweeps that queued up behind the lock count as one.
    assert leases._renew(held, 15)
    assert [sweep(), sweep(), sweep()] == ["running", "running", "queued"]


def test_a_worker_that_lost_its_lease_can_do_nothing(held, lamp):
    context = runner.open_context(held)
    leases.release(held, crashed=True)
    leases.claim(held.pk, 15)
    for attempt in (lambda: context.stage("products", [update(lamp, name="Lamp")]), context.check):
        with pytest.raises(LeaseLost):
            attempt()
    assert not runs.finish(held, "succeeded", lease=held.lease) and runner.load(held.pk).changeset.running
    with pytest.raises(LeaseLost):
        context.log(StepKind.STAGE, "Late")


def test_a_resumed_run_does_not_stage_again_what_was_approved_meanwhile(model, define, editor):
    def shut_down(request):
        leases.drain()
        return call("count_records")

    model.script(call("propose_changes", changes=[create(name="Desk", price=5)]), shut_down, "Done.")
    run = api.start_run(define(datasets=RIGHTS), actor=editor)
    try:
        runner.execute(run.pk)
    finally:
        leases.drain(False)
    api.approve(run.changeset, actor=editor)
    assert Run.objects.get().status == "queued" and statuses(run.changeset) == ["approved"]
    runner.execute(run.pk)
    assert ended(run) == ("succeeded", 1, ["create"]) and len(model.requests) == 3


def test_a_run_that_keeps_killing_workers_fails(held):
    Run.objects.update(crashes=leases.MAX_CRASHES)
    assert [sweep(), sweep(), sweep()] == ["running", "running", "failed"]


def test_a_run_that_the_broker_lost_is_sent_again(define, editor, django_capture_on_commit_callbacks):
    run = api.start_run(define(), actor=editor)
    with django_capture_on_commit_callbacks() as sends:
        sweep()
        leases.sweep(15)
    assert [send.args for send in sends] == [(run.pk,)]
