"""Servers that are only more or less compatible."""

import json

import pytest

from tests.agents.conftest import results
from tests.model_server import KEY, Reply, both_providers, call, error, say

OLD, NEW = ["max_tokens"], ["max_completion_tokens"]


def events(*chunks):
    return Reply(raw=[f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"]], drip=0.005)


def delta(reason=None, usage=None, **parts):
    return {"choices": [{"index": 0, "delta": {"role": "assistant", **parts}, "finish_reason": reason}], "usage": usage}


def counting(arguments):
    return [{"index": 0, "id": "a", "type": "function", "function": {"name": "count_records", "arguments": arguments}}]


@both_providers
@pytest.mark.parametrize("asked", [True, False])
def test_an_answer_is_read_in_the_form_that_it_came_in(model, connect, run, lamp, asked):
    connect(stream=asked)
    model.script(call("count_records").but(stream=not asked), say("Done.", stream=not asked))
    done = run()
    assert (done.output, results(done), done.model_calls, len(model.requests)) == ("Done.", [{"count": 1}], 2, 2)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_arguments_may_come_as_an_object(model, run, lamp):
    calls = counting({"query": "desk"})
    whole = {"choices": [{"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}]}
    model.script(events(delta(tool_calls=calls), delta("tool_calls")), Reply(raw=json.dumps(whole)), "Done.")
    assert results(run()) == [{"count": 0}] * 2 and len(model.requests) == 3


def test_a_stream_that_says_it_is_done_needs_no_finish_reason(model, run):
    model.script(events(delta(content="Done.")))
    assert run().output == "Done."


def test_what_each_chunk_repeats_counts_once(model, run, lamp):
    used = [{"prompt_tokens": 100, "completion_tokens": count, "total_tokens": 100 + count} for count in (1, 2)]
    model.script(
        events(delta(None, used[0], tool_calls=counting("{")), delta("tool_calls", used[1], tool_calls=counting("}"))),
        events(delta("length", content="Half of"), delta("length", used[1])),
        say("Done.", usage=(100, 2)),
    )
    done = run()
    assert (done.output, results(done), done.tokens) == ("Done.", [{"count": 1}], 306)


def test_an_absurd_usage_stops_the_run_at_its_limit(model, run):
    model.script(call("count_records").but(usage=(10**20, 10**20)))
    assert "200,000 tokens" in run().reason and len(model.requests) == 1


@pytest.mark.parametrize("model", ["anthropic"], indirect=True)
def test_input_that_only_the_first_event_reports_is_counted(model, run):
    start = {"role": "assistant", "model": "m", "content": [], "usage": {"input_tokens": 9000, "output_tokens": 1}}
    stream = {
        "message_start": {"message": start},
        "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}},
    }
    lines = [f"event: {kind}\ndata: {json.dumps({'type': kind} | body)}\n\n" for kind, body in stream.items()]
    model.script(Reply(raw="".join(lines)))
    assert run().tokens == 9005


PAGE = f"<html><head><title>Sign in</title></head><body>{'<p>Welcome</p>' * 100}</body></html>"


@both_providers
def test_what_came_in_place_of_an_answer_is_named(model, connect, run):
    connect(retries=0)
    for status, body, reason in [
        (200, PAGE, "no chat answer: a web page, 'Sign in'."),
        (502, PAGE, "answered 502: a web page, 'Sign in'."),
        (404, PAGE, "Check the model's name and the base URL."),
        (200, json.dumps({"error": {"message": f"No credit on {KEY}"}}), "no chat answer: No credit on [hidden]."),
    ]:
        model.script(Reply(raw=body, status=status))
        assert run().reason.endswith(reason)


def test_a_connection_that_cannot_work_is_named_before_any_call(model, connect, run):
    for options, reason in [
        ({"base_url": "http://127.0.0.1:port/v1"}, "no valid host and port"),
        ({"api_key": f"{KEY}…"}, "a character that no key has"),
        ({"options": {"max_tokens": 500}}, "Give it max_output_tokens."),
    ]:
        connect(**options)
        assert reason in run().reason and not model.requests


@pytest.mark.parametrize(
    ("refused", "sent"),
    [(None, [OLD + NEW] * 2), (OLD, [OLD + NEW, NEW, NEW]), (NEW, [OLD + NEW, NEW, OLD, OLD])],
    ids=["neither", "the old", "the new"],
)
def test_output_is_capped_under_whichever_name_the_server_takes(model, connect, run, refused, sent):
    connect(stream=False, max_output_tokens=99)
    model.script(lambda r: error(400, f"Unsupported: {refused[0]}") if refused and refused[0] in r.body else "Done.")
    assert [run().status for _ in range(2)] == ["succeeded"] * 2
    assert [[name for name in OLD + NEW if request.body.get(name) == 99] for request in model.requests] == sent


def test_garbage_is_retried(model, run):
    model.script(Reply(raw="<html>Maintenance</html>"), "Done.")
    assert run().output == "Done."
