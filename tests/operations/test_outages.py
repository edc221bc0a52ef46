import sqlite3
import threading
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.backends.signals import connection_created
from kombu import Connection, Consumer, Exchange, Queue
from kombu.common import ignore_errors

from inkover import api
from inkover_agents import leases
from inkover_agents.models import Run
from inkover_agents.runtime import runner
from inkover_agents.workflows import registry
from inkover_approvals.desk import groups
from inkover_staging import sql
from tests import needs
from tests.shop.models import Product
from tests.table_runs import cleaner
from tests.verbs import staged, update
from tests.workers import Process, free_port


def test_a_python_stage_that_loses_the_database_is_left_to_resume(transactional_db, define, editor, monkeypatch):
    def lose_it(context):
        if sql.on_postgres():
            sql.execute("SELECT pg_terminate_backend(pg_backend_pid())")
        with sqlite3.connect(connection.settings_dict["NAME"]) as other:
            other.execute("BEGIN IMMEDIATE")
            sql.execute("PRAGMA busy_timeout = 0")
            context.stage("products", [{"key": lamp.pk, "values": {"name": "Light"}}])

    lamp = Product.objects.create(name="Lamp")
    monkeypatch.setitem(registry.registered(), "lose_it", lose_it)
    run = api.start_run(define(workflow=[{"name": "first", "code": "lose_it"}]), actor=editor)
    with pytest.raises(OperationalError):
        runner.execute(run.pk)
    assert Run.objects.get().status == "running"


def test_the_threads_of_a_table_run_share_one_connection(transactional_db, model, run):
    def note(**kwargs):
        opened.append(threading.current_thread().name)

    def answer(request):
        together.wait(60)
        return cleaner.tidy(request, fix=lambda record: {"name": record["name"].title()})

    Product.objects.bulk_create(Product(name=f"lamp {number}") for number in range(8))
    opened, together = [], threading.Barrier(8)
    model.script(answer)
    connection_created.connect(note)
    done = run(workflow=[{"name": "tidy", "each": "products", "batch": 1}])
    assert (done.status, done.changeset.proposals.count()) == ("succeeded", 8)
    assert len([name for name in opened if "table" in name]) == 1


@pytest.mark.parametrize("path", ["/api/v1/runs/", "/admin/inkover_agents/run/"])
def test_a_request_that_meets_an_outage_is_told_to_try_again(client, owner, path):
    def away(*arguments):
        cause = sqlite3.OperationalError("database is locked")
        cause.sqlite_errorname = "SQLITE_BUSY"
        raise OperationalError(*cause.args) from cause

    client.force_login(owner)
    with connection.execute_wrapper(away):
        answer = client.get(path)
    assert (answer.status_code, answer["Retry-After"]) == (503, "5") and "locked" not in answer.text


def test_a_large_queue_opens_while_redis_is_away(client, editor, lamp, settings, monkeypatch):
    staged(editor, "products", update(lamp, name="Light"))
    monkeypatch.setattr(groups, "CACHED_FROM", 1)
    redis = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": f"redis://127.0.0.1:{free_port()}"}
    settings.CACHES = {"default": redis}
    client.force_login(editor)
    assert "Light" in client.get("/admin/inkover_approvals/queue/").text


def test_a_worker_with_waiting_messages_gets_over_the_loss_of_redis(tmp_path):
    command = [needs.program("redis-server"), "--bind", "127.0.0.1", "--port", str(port := free_port()), "--save", ""]
    server = Process(command, tmp_path / "log", cwd=tmp_path).wait_until_it_prints("Ready to accept")
    try:
        broker = Connection(f"redis://127.0.0.1:{port}/0")
        Consumer(broker, [Queue("control", Exchange("control", "fanout"), auto_delete=True)]).consume()
        (queue := broker.SimpleQueue("runs")).put("A run")
        message = queue.get(timeout=30)
        broker.default_channel._brpop_start(timeout=60)  # A worker is always waiting for the next.
    finally:
        server.kill()
    broker.collect()  # These two are what Celery does before it connects again.
    ignore_errors(broker, broker.close)
    message.ack()  # Its turn has come.
    assert message.acknowledged and not broker.connected


def test_a_run_whose_renewal_is_late_is_not_taken_from_its_own_process(define, editor):
    run = api.start_run(define(), actor=editor)
    leases.claim(run.pk, -1)
    Run.objects.update(missed=leases.CHANCES)
    with leases.kept(Run.objects.get(), seconds=900, time_limit=900):
        leases.sweep(15)
        assert Run.objects.get().status == "running"
    leases.sweep(15)
    assert Run.objects.get().status == "queued"


def test_a_worker_that_stalls_after_its_claim_does_not_share_the_next_ones_lease(model, define, editor, monkeypatch):
    run, load = api.start_run(define(), actor=editor), runner.load

    def load_too_late(run_id):
        leases.release(load(run_id), crashed=True)
        leases.claim(run_id, 15)
        return load(run_id)

    monkeypatch.setattr(runner, "load", load_too_late)
    runner.execute(run.pk)
    assert Run.objects.values_list("status", "logged").get() == ("running", 0)


@pytest.mark.parametrize(("got_further", "then"), [(True, ("queued", 1)), (False, ("failed", 4))])
def test_only_a_run_that_gets_nowhere_fails_for_its_lost_workers(define, editor, got_further, then):
    run = api.start_run(define(), actor=editor)
    leases.claim(run.pk, -1)
    Run.objects.update(crashes=leases.MAX_CRASHES, missed=leases.CHANCES)
    run.refresh_from_db()
    run.steps.create(number=1, kind="model", at=run.leased_at + timedelta(seconds=1 if got_further else -1))
    leases.sweep(15)
    assert Run.objects.values_list("status", "crashes").get() == then
