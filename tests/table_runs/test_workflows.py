import pytest

from inkover import api
from tests.model_server import call
from tests.verbs import staged

SIZE = {"type": "object", "properties": {"ounces": {"type": "string"}}, "required": ["ounces"]}
WORKFLOW = [
    {"name": "gather", "code": "first_beer"},
    {"name": "decide", "ask": "Give its size.", "output": SIZE, "visits": 2},
    {"name": "verify", "code": "stage_if_bare", "next": [{"when": {"ok": False}, "to": "decide"}]},
]


@api.register_stage
def first_beer(context):
    return next(context.read()).live


@api.register_stage
def stage_if_bare(context):
    if not (ounces := context.results["decide"]["ounces"]).isdigit():
        return {"ok": False, "problem": "Digits only."}
    context.stage("beers", [{"key": 1, "values": {"ounces": ounces}, "evidence": {"quote": "12.0 oz"}}])
    return {"ok": True}


@pytest.fixture
def work(beers, tidy):
    beers(2)
    return lambda workflow, **parts: tidy(parts={"workflow": workflow, **parts})


def test_a_failed_check_goes_back_and_each_stage_is_named_in_the_log(model, work):
    model.script({"ounces": "twelve"}, {"ounces": "12"})
    run = work(WORKFLOW)
    assert (run.status, run.output) == ("succeeded", {"ok": True}) and "Digits only." in model.requests[1].last
    labels = run.steps.filter(label__contains="started").order_by("number").values_list("label", flat=True)
    assert [label.split()[1] for label in labels] == ["gather", "decide", "verify", "decide", "verify"]
    assert run.changeset.proposals.get().evidence == {"quote": "12.0 oz", "verified": True}


def test_going_back_is_bounded(model, work):
    model.script({"ounces": "twelve"})
    run = work(WORKFLOW)
    assert (run.status, len(model.requests)) == ("failed", 2) and "has had its 2 visits" in run.reason


def test_a_result_can_end_the_workflow(model, work):
    model.script("No.")
    run = work([{"name": "triage", "ask": "Any work?", "next": [{"when": {"result": "No."}, "to": "end"}]}, *WORKFLOW])
    assert (run.output, len(model.requests)) == ("No.", 1)


def test_a_loop_has_only_its_own_tools_and_steps(model, work):
    change = call("propose_changes", changes=[{"key": 1, "values": {"ounces": "12"}}])
    model.script(change, lambda request: call("search_records", limit=request.number))
    run = work([{"name": "look", "loop": "Look around.", "tools": ["search_records"], "steps": 3}])
    assert (run.status, run.reason) == ("stopped", "The stage look reached its limit of 3 steps.")
    assert (model.requests[0].tools, len(model.requests), run.changeset.size) == (["search_records", "decline"], 3, 0)


def test_only_what_the_run_read_verifies_a_quote(model, work):
    changes = [
        {"key": 1, "values": {"ounces": "12"}, "quote": "12.0 oz"},
        {"key": 1, "values": {"city": "Town 1"}, "quote": "Town 1 WI"},
        {"key": 1, "values": {"state": "Texas"}, "evidence": {"quote": "Texas", "verified": True}},
    ]
    echo = call("propose_changes", changes=[{"key": 2, "values": {"state": "Texas"}, "quote": "Texas"}])
    model.script(
        call("search_records"), call("propose_changes", changes=changes), call("get_record", key=1), echo, "Done."
    )
    run = work(None)
    assert [p.evidence["verified"] for p in run.changeset.proposals.order_by("pk")] == [True, True, False, False]


def test_a_caller_cannot_vouch_for_a_quote(beers, owner):
    beers(1)
    changeset = staged(
        owner, "beers", {"key": 1, "values": {"ounces": "1"}, "evidence": {"quote": "x", "verified": True}}
    )
    assert changeset.proposals.get().evidence == {"quote": "x", "verified": False}


def test_a_stage_is_tested_alone(model, work, owner):
    model.script({"ounces": "12"})
    agent = work(WORKFLOW).agent
    case = {
        "name": "words",
        "stage": "verify",
        "results": {"decide": {"ounces": "ten"}},
        "expect": {"output": {"ok": False}},
    }
    api.save_cases(agent, [case], actor=owner)
    assert api.run_cases(agent, actor=owner).passed and len(model.requests) == 1


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({}, "needs one of"),
        ({"ask": "a", "each": "beers"}, "needs one of"),
        ({"ask": "a", "batch": 3}, "takes no `batch`"),
        ({"ask": "a", "next": [{"to": "nowhere"}]}, "no stage called 'nowhere'"),
        ({"loop": "a", "tools": ["send_mail"]}, "send_mail"),
        ({"code": "missing"}, "no registered code called 'missing'"),
        ({"each": "wines"}, "under datasets"),
        ({"each": "beers", "write": ["name"]}, "no writable field 'name'"),
        ({"each": "beers", "where": [{"field": "colour"}]}, "no field 'colour'"),
        ({"each": "beers", "lookup": {"x": {"dataset": "products", "by": "city"}}}, "products"),
        ({"each": "beers", "examples": [{"input": {}, "output": {"abv": "1"}}]}, "abv"),
        ({"each": "beers", "batch": 0}, "minimum"),
    ],
)
def test_a_bad_stage_is_refused_when_it_is_saved(work, stage, message):
    with pytest.raises(api.InkoverError, match=message):
        work([{"name": "one", **stage}])
