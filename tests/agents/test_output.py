import pytest

from inkover_agents.models import Run
from inkover_agents.schemas import BadAnswer, read_answer, strict_form
from tests.model_server import Reply, both_providers, call, say

FIELDS = {
    "size": {"type": "string", "enum": ["Small", "Large"]},
    "tags": {"type": "array", "items": {"type": "integer"}},
}
OUTPUT = {"type": "object", "properties": FIELDS, "required": ["size", "tags"]}
GOOD = {"size": "Small", "tags": [1, 2]}


@pytest.mark.parametrize(
    "text",
    [
        'Here it is:\n```json\n{"size": "Small", "tags": [1, 2]}\n```',
        '<think>Not ```{"size": "Large", "tags": []}```.</think>\n{"size": "Small", "tags": [1, 2]}',
        '{"size": "SMALL", "tags": "[1, 2]"}',
        "{'size': 'Small', 'tags': ['1', 2,]}",
    ],
)
def test_slips_are_mended(text):
    assert read_answer(text, OUTPUT) == GOOD


@pytest.mark.parametrize(
    "text",
    [
        '{"size": "Small", "tags": [1, 2',
        '{"size": "Smal", "tags": []}',
        '{"size": "Small", "tags": "1, 2"}',
        '{"size": "Small", "tags": [1.5]}',
        '{"size": "Small", "tags": [], "x": NaN}',
        '{"size": "Small"}',
        '```{"size": "Small", "tags": []}``` or ```{"size": "Large", "tags": []}```',
        "[" * 100_000,
    ],
    ids=range(8),
)
def test_nothing_is_guessed(text):
    with pytest.raises(BadAnswer):
        read_answer(text, OUTPUT)


def test_a_bare_option_is_an_answer():
    assert read_answer("Yes", {"enum": ["yes", "no"]}) == "yes"


def test_an_option_that_could_be_either_is_not_chosen():
    with pytest.raises(BadAnswer):
        read_answer('"Mb"', {"enum": ["MB", "mb"]})


@pytest.mark.parametrize("free", [{"type": "object"}, {}, {"type": "array"}, OUTPUT | {"additionalProperties": True}])
def test_a_free_form_field_is_not_strict(free):
    assert strict_form({"type": "object", "properties": {"extra": free}, "required": ["extra"]}) is None


def test_strict_mode_follows_the_schema(model, run):
    model.script(call("final_answer", **GOOD))
    assert run(output=OUTPUT).output == run(output=OUTPUT | {"properties": FIELDS | {"x": {}}}).output == GOOD
    assert ['"strict":true' in request.raw.replace(" ", "") for request in model.requests] == [True, False]


@both_providers
def test_the_model_is_asked_again_with_the_reason(model, run):
    model.script(
        call("final_answer", size="Huge", tags=[]), "No idea.", call("final_answer", size="small", tags="[1,2]")
    )
    assert run(output=OUTPUT).output == GOOD
    assert "'Huge' is not one of" in model.requests[1].last and "not one complete JSON" in model.requests[2].last


@both_providers
@pytest.mark.parametrize(
    "reply",
    [say("Prose."), say(GOOD, cut_off=True), Reply(calls=[("final_answer", '{"size": "Small", "tags": [1')])],
    ids=["prose", "cut off", "unfinished arguments"],
)
def test_three_bad_answers_fail_the_run(model, run, reply):
    model.script(reply)
    done = run(output=OUTPUT)
    assert (done.status, done.output, len(model.requests)) == ("failed", None, 3)


def test_a_call_that_was_cut_off_stages_nothing(model, run, lamp):
    change = {"key": lamp.pk, "values": {"name": "La"}}
    model.script(call("propose_changes", changes=[change]).but(cut_off=True), "Done.")
    assert not run().changeset.proposals.exists()


def test_text_that_a_database_refuses_does_no_harm(model, run):
    model.script(call("search_records", query="a\0\ud800") + say("b\0"), call("decline", reason="c\0\ud800"))
    done = run()
    assert (done.status, done.reason) == ("declined", "c?")


def test_a_run_stores_only_what_can_be_sent_as_json(model, run):
    model.script({"half an emoji": "\ud83d"})
    done = run(output={"type": "object"})
    assert done.output == {"half an emoji": "?"}
    Run.objects.update(output=[float("nan"), "NaN"])
    assert Run.objects.get().output == [None, "NaN"]
