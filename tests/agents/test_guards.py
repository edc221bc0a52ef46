"""Each guard against a model that misbehaves. The server counts the calls that reach it."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from inkover import api
from inkover_agents import budgets
from inkover_agents.conf import Connection
from inkover_agents.definitions import Limits
from inkover_agents.endings import Stopped
from inkover_agents.models import Spend
from tests.agents.conftest import busy, results
from tests.model_server import Reply, both_providers, call, error, say
from tests.verbs import delete, statuses, update
from tests.workers import free_port, wait_for

PRICE = {"input": 10, "output": 30}


def greedy(request):
    """It uses all the output that it is allowed."""
    return busy(request).but(usage=(len(request.raw) // 4, request.max_tokens))


def spent(model):
    return sum(sum(request.usage) for request in model.requests)


def test_steps(model, run):
    model.script(busy)
    done = run(limits={"steps": 4})
    assert (done.status, len(model.requests), done.model_calls) == ("stopped", 4, 4)
    assert "limit of 4 steps" in done.reason


def test_steps_cover_specialists(model, define, run):
    define("helper", limits={"steps": 100})
    model.script(call("ask_specialist", specialist="helper", task="Count."), busy)
    assert run(specialists=["helper"], limits={"steps": 3}).status == "stopped"
    assert ["Be helper" in request.system for request in model.requests] == [False, True, True]


def test_steps_cover_summaries(model, run):
    model.script(lambda request: busy(request) + say("Words. " * 200) if request.tools else "A summary.")
    done = run(window=500, limits={"steps": 6})
    assert (done.status, len(model.requests)) == ("stopped", 6)
    assert done.steps.filter(kind="summary").count() == sum(not request.tools for request in model.requests) > 0


@both_providers
def test_steps_cover_retries(model, run):
    model.script(error(503))
    assert (run(limits={"steps": 2}).status, len(model.requests)) == ("stopped", 2)


@both_providers
def test_tokens(model, run):
    model.script(greedy)
    done = run(limits={"tokens": 25_000})
    assert (done.status, len(model.requests)) == ("stopped", 3) and "25,000 tokens" in done.reason
    assert done.tokens == spent(model) <= 25_000


def test_an_input_past_the_token_limit_is_never_sent(model, run):
    assert (run("word " * 9000, limits={"tokens": 10_000}).status, model.requests) == ("stopped", [])


def test_a_server_that_reports_no_usage_is_not_free(model, run):
    model.script(lambda request: busy(request).but(usage=False))
    assert "tokens" in run(limits={"tokens": 6000}).reason and len(model.requests) < 6


def test_a_stream_that_ignores_its_cap_is_broken_off_at_the_limit(model, run):
    model.script(say("on and " * 100_000, piece=700, drip=0.01))
    assert "2,500 tokens" in run(limits={"tokens": 2500}).reason
    assert len(model.requests) == 1 and model.requests[0].hung_up.wait(10)


def test_a_stream_that_was_broken_off_counts_the_input_that_it_reserved(model, run):
    model.script(say("on and " * 100_000, piece=700, drip=0.01))
    done = run(limits={"tokens": 12_000}, instructions="字" * 2000)
    assert done.steps.get(kind="model").data["reply"]["input_tokens"] >= len(model.requests[0].system.encode())


def test_money(model, connect, run):
    connect(price=PRICE)
    model.script(greedy)
    done = run(limits={"cost": 0.6})
    paid = sum(request.usage[0] * 10 + request.usage[1] * 30 for request in model.requests) / 1e6
    assert (done.status, len(model.requests)) == ("stopped", 3) and "$0.6" in done.reason
    assert done.cost == paid <= 0.6


def test_a_money_limit_needs_a_price(model, connect, run, editor, owner):
    with pytest.raises(api.InkoverError, match="price of openai:scripted is not known"):
        run(limits={"cost": 1})
    api.set_budget(cost=5, actor=owner)
    with pytest.raises(api.InkoverError, match="daily budget cannot be kept"):
        run()
    assert model.requests == []
    connect(model="openai:gpt-4o")
    assert run(limits={"cost": 1}).cost > 0


def test_the_daily_budget_spans_runs(model, run, owner):
    api.set_budget(tokens=12_000, actor=owner)
    model.script(greedy, "Done.", greedy)
    assert [run().status for _ in range(2)] == ["succeeded", "stopped"]
    calls = len(model.requests)
    assert "daily budget of 12,000 tokens" in run().reason and len(model.requests) == calls
    assert Spend.objects.get().tokens == spent(model) <= 12_000


def test_threads_share_one_budget(transactional_db, define, editor):
    run, gate = api.start_run(define(), actor=editor), threading.Barrier(8)

    def reserve(_):
        gate.wait()
        try:
            return bool(budgets.reserve(run, Limits(steps=5), Connection("default", "openai:scripted"), 10, 20))
        except Stopped:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(reserve, range(8))) == 5


def test_time(model, run):
    run()  # Loading the client takes time too.
    model.script(say("Late.", delay=60))
    done = run(limits={"seconds": 1})
    assert (done.status, len(model.requests)) == ("stopped", 2) and "time limit" in done.reason


def test_changes(model, run, lamp):
    model.script(lambda request: call("propose_changes", changes=[update(lamp, name=f"Lamp {request.number}")]))
    done = run(limits={"changes": 2})
    assert (done.status, len(model.requests), done.changeset.proposals.count()) == ("stopped", 3, 2)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [(call("count_records"), 4), (call("no_such_tool"), 3), (Reply(calls=[("get_record", '{"key": 1')]), 3)],
)
def test_three_steps_without_progress(model, run, reply, calls):
    model.script(reply)
    assert "no progress" in run().reason and len(model.requests) == calls


def test_deletes_and_actions_need_confidence(model, run, lamp):
    def both(**stated):
        return call("propose_changes", changes=[delete(lamp) | stated]) + call("open_ticket", title="Hm", **stated)

    model.script(both(), both(confidence=0.9), both(confidence=0.95), "Done.")
    done = run(datasets={"products": {"delete": True}}, tools=["propose_changes", "open_ticket"], confidence=0.9)
    assert ["confidence above 0.9" in str(result) for result in results(done)] == [True] * 4 + [False] * 2
    assert statuses(done.changeset) == ["pending", "pending"]


@both_providers
def test_retry_after_is_honoured(model, run):
    model.script(error(429, retry_after=0.9), "Done.")
    assert run().status == "succeeded" and model.requests[1].at - model.requests[0].at >= 0.9


def test_a_wait_past_the_time_limit_fails_at_once(model, run):
    model.script(error(429, retry_after=3600))
    assert (run().status, len(model.requests)) == ("failed", 1)


def test_retries_are_bounded_and_only_for_what_may_pass(model, connect, run):
    connect(retries=1)
    model.script(error(500, "Overloaded."))
    assert "answered 500: Overloaded. It was tried 2 times." in run().reason and len(model.requests) == 2
    model.script(error(404, "No such model."))
    assert "No such model." in run().reason and len(model.requests) == 3
    connect(retries=0, base_url=f"http://127.0.0.1:{free_port()}/v1")
    assert "cannot be reached" in run().reason


@both_providers
def test_a_stream_that_breaks_off_is_no_answer(model, run):
    model.script(say("The first half", broken=True), "The whole.")
    assert run().output == "The whole."


@both_providers
def test_a_stop_takes_effect_in_mid_stream(model, in_background, reviewer):
    model.script(say("word " * 2000, piece=5, drip=0.05))
    run, working = in_background()
    wait_for(lambda: model.requests)
    asked = time.monotonic()
    assert api.stop_run(run, actor=reviewer).status == "stopped"
    working.result(2)
    assert model.requests[0].hung_up.wait(2) and len(model.requests) == 1
    print(f"stopped and hung up after {time.monotonic() - asked:.2f} s")


def test_a_stop_does_not_wait_for_a_tool(model, in_background, reviewer, tmp_path):
    model.script(call("wait_for_file", path=str(tmp_path / "go")))
    run, working = in_background(tools=["wait_for_file"])
    wait_for(run.steps.filter(kind="tool_call").exists)
    api.stop_run(run, actor=reviewer)
    working.result(2)
    (tmp_path / "go").touch()
    assert len(model.requests) == 1


def test_a_rollback_stops_its_run(model, in_background, reviewer, lamp):
    model.script(call("propose_changes", changes=[update(lamp, name="Lamp")]), say("Late.", delay=60))
    run, working = in_background()
    wait_for(lambda: len(model.requests) == 2)
    api.rollback(run.changeset, actor=reviewer)
    working.result(2)
    run.refresh_from_db()
    assert (run.status, run.reason, len(model.requests)) == ("stopped", "Its changeset was rolled back.", 2)


@pytest.mark.parametrize("name", ["agent", "specialist", "organization", "everything"])
def test_stop_switches(model, in_background, define, editor, admin_user, name):
    model.script(say("Late.", delay=60))
    helper = define("helper")
    run, working = in_background(specialists=["helper"])
    scope = {"agent": run.agent, "specialist": helper, "organization": run.organization}.get(name, name)
    wait_for(lambda: model.requests)
    assert api.stop_agents(scope, actor=admin_user) == 1
    working.result(2)
    with pytest.raises(api.InkoverError, match="admin has stopped"):
        api.start_run("tidy", actor=editor, wait=True)
    assert len(model.requests) == 1
    api.allow_agents(scope, actor=admin_user)
    model.script("Done.")
    assert api.start_run("tidy", actor=editor, wait=True).status == "succeeded"


def test_switches_and_budgets_need_their_roles(define, organization, elsewhere, viewer, editor, owner, outsider):
    run = api.start_run(define(), actor=editor)
    for refused in (
        lambda: api.stop_run(run, actor=viewer),
        lambda: api.stop_agents(organization, actor=outsider),
        lambda: api.stop_agents("everything", actor=owner),
        lambda: api.allow_agents(organization, actor=editor),
        lambda: api.set_budget(tokens=1, actor=editor),
    ):
        with pytest.raises(api.InkoverError):
            refused()
    assert api.stop_agents(elsewhere, actor=outsider) == 0


def test_a_token_for_each_byte_of_data_does_not_pass_the_limit(model, run):
    def dense(request):
        read = len(json.dumps(request.messages, separators=(",", ":"))) + len(str(request.body["tools"])) // 4
        return (busy(request) + say("7" * 3000)).but(usage=(read, request.max_tokens))

    model.script(dense)
    done = run("1234567890" * 400, limits={"tokens": 31_000})
    assert done.status == "stopped" and len(model.requests) > 1 and done.tokens == spent(model) <= 31_000


def test_an_answer_that_broke_off_counts_with_its_output(model, run):
    model.script(say("word " * 4000, broken=True), "Done.")
    assert run().tokens >= spent(model)


def prefaced(tokens):
    """A server that puts a prompt of its own before each request."""
    return lambda request: busy(request).but(usage=(tokens + len(request.raw) // 4, request.max_tokens))


def test_a_first_call_leaves_room_for_a_providers_own_prompt(model, run):
    model.script(prefaced(530))
    assert run(datasets={}, limits={"tokens": 2500}).tokens == spent(model) <= 2500 and model.requests


def test_a_longer_prompt_of_the_servers_is_reserved_by_every_later_run(model, run):
    model.script(prefaced(9000))
    run(limits={"steps": 1})
    del model.requests[:]
    assert run(limits={"tokens": 15_000}).tokens == spent(model) <= 15_000 and len(model.requests) == 1
    assert "Its server may add 1" in run(limits={"tokens": 9000}).reason and len(model.requests) == 1
