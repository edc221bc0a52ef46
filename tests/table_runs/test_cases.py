import pytest
import yaml
from django.core.management import CommandError, call_command

from inkover import api
from inkover_agents import statistics
from inkover_agents.cases import gate
from inkover_agents.models import Mark, Run
from inkover_audit.models import Event
from inkover_staging.models import Proposal
from tests.model_server import call, error
from tests.table_runs import cleaner

CASES = [
    {"name": "unit", "record": {"ounces": "16 oz"}, "expect": {"values": {"ounces": 16}}},
    {"name": "clean", "record": {"ounces": "12", "city": "Bend", "state": "OR"}, "expect": {"unchanged": True}},
]
CARELESS = cleaner.definition(instructions="Be careless.")


def moody(request):
    return cleaner.tidy(request, (lambda record: {}) if "careless" in request.system else cleaner.fixes)


@pytest.fixture
def agent(model, beers, owner):
    beers(3)
    model.script(moody)
    agent = api.save_agent(cleaner.definition(), actor=owner)
    api.save_cases(agent, CASES, actor=owner)
    return agent


def test_the_command_stages_nothing_and_its_exit_status_serves_ci(agent, tmp_path, capsys):
    call_command("test_agent", "tidy-beers", user="owner")
    assert "passes 2 of 2" in capsys.readouterr().out
    (tmp_path / "cases.yaml").write_text(yaml.dump([CASES[0] | {"expect": {"not": {"ounces": "16"}}}]))
    with pytest.raises(CommandError, match="passes 1 of 2"):
        call_command("test_agent", "tidy-beers", cases=tmp_path / "cases.yaml", user="owner")
    assert 'ounces is "16", which it must not be' in capsys.readouterr().out
    assert not Proposal.objects.exists() and not Mark.objects.exists()


def test_a_version_that_breaks_a_case_goes_live_only_by_override(agent, owner, reviewer, tmp_path, capsys):
    (tmp_path / "agent.yaml").write_text(yaml.dump(CARELESS))
    with pytest.raises(
        CommandError, match="Version 2 is saved but not live: it fails what the live version does not: unit"
    ):
        call_command("load_agent", tmp_path / "agent.yaml", user="owner")
    assert api.start_run(agent, actor=owner, wait=True).version.number == 1
    with pytest.raises(CommandError, match="Against version 1: 1 newly failing, 0 fixed"):
        call_command("test_agent", "tidy-beers", on=2, against=1, user="owner")
    with pytest.raises(api.InkoverError, match="role editor"):
        api.make_live(agent, 2, actor=reviewer)
    assert api.make_live(agent, 2, actor=owner).version.number == 2
    assert Event.objects.get(name="agent.overridden").actor_name == "owner"
    # A case that failed before holds nothing back.
    assert api.save_agent(CARELESS | {"purpose": "Less"}, actor=owner).version.number == 3


def test_a_model_that_is_down_clears_no_version(model, agent, owner):
    model.script(error(401))
    saved = api.save_agent(cleaner.definition(instructions="Take care."), actor=owner)
    assert saved.version.number == 1 and "not live" in str(gate.held(saved))


def test_review_decisions_become_cases_as_the_run_read_them(model, agent, owner):
    run = api.start_run(agent, actor=owner, wait=True)
    api.correct(run.changeset.proposals.get(key="1"), "11.2", actor=owner)
    api.reject(run.changeset.proposals.filter(key="3"), reason="A keg.", actor=owner)
    api.approve(run.changeset, actor=owner)
    cases = {case.name: case.body for case in api.cases_from_review(run, actor=owner)}
    assert cases["beers 1"]["record"] == {"ounces": "12.0 oz", "city": "Town 0", "state": "OR"}
    assert (cases["beers 1"]["expect"], cases["beers 3"]["expect"]) == (
        {"values": {"ounces": "11.2"}},
        {"not": {"ounces": "12"}},
    )
    since = len(model.requests)
    report = api.run_cases(agent, actor=owner)
    assert {line.case.name for line in report.lines if not line.passed} == {"beers 1", "beers 3"}
    assert not any("11.2" in request.raw or "A keg." in request.raw for request in model.requests[since:])

    [standing] = statistics.acceptance(agent)
    assert {name: rate.percent for name, rate in standing.fields.items()} == pytest.approx(
        {"beers: city": 100, "beers: ounces": 100 / 3, "beers: state": 100}
    )
    assert (standing.runs, standing.tokens_each) == (1, run.tokens / 3)


def test_a_tool_loop_sees_the_record_of_its_case_and_may_be_right_to_decline(model, beers, owner):
    beers(2)
    rights = {"beers": {"write": ["ounces"]}}
    agent = api.save_agent(
        {"name": "loop", "instructions": "Tidy.", "datasets": rights, "limits": {"steps": 3}}, actor=owner
    )
    flight = {"name": "flight", "input": "Book a flight.", "expect": {"declines": True}}
    api.save_cases(agent, [CASES[0], flight, flight | {"name": "eager"}], actor=owner)
    change = call("propose_changes", changes=[{"key": 0, "values": {"ounces": "16"}}])
    model.script(call("search_records"), change, "Done.", call("decline", reason="I only tidy beers."), "Booked.")
    report = api.run_cases(agent, actor=owner)
    assert [line.result.detail for line in report.lines] == ["", "", "It did not decline."]
    assert "16 oz" in model.requests[1].last and "Town" not in model.requests[1].last
    assert not Proposal.objects.exists()


@api.register_stage
def strip_units(context):
    changes = [{"key": r.key, "values": fixed} for r in context.read() if (fixed := cleaner.fixes(r.live))]
    return len(context.stage("beers", changes))


def test_a_code_stage_reads_only_the_record_of_its_case(model, agent, owner):
    saved = api.save_agent(cleaner.definition() | {"workflow": [{"name": "strip", "code": "strip_units"}]}, actor=owner)
    assert (saved.version.number, Run.objects.get().output["passed"], model.requests) == (2, 2, [])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"expect": {}}, "non-empty"),
        ({"expect": {"values": {"ounces": "1"}}}, "needs a record"),
        ({"record": {"colour": "red"}, "expect": {"unchanged": True}}, "no field 'colour'"),
        ({"stage": "nowhere", "expect": {"declines": True}}, "no stage 'nowhere'"),
    ],
)
def test_a_bad_case_is_refused_and_none_is_saved(agent, owner, case, message):
    with pytest.raises(api.InkoverError, match=f"case 2 .*{message}"):
        api.save_cases(agent, [CASES[0] | {"name": "new"}, {"name": "bad", **case}], actor=owner)
    assert agent.cases.count() == 2


def test_erasing_a_record_reaches_the_test_runs_of_its_case(agent, owner, admin_user):
    run = api.start_run(agent, actor=owner, wait=True)
    api.approve(run.changeset.proposals.filter(key="1"), actor=owner)
    api.cases_from_review(run, actor=owner)
    steps = api.run_cases(agent, actor=owner).run.steps
    assert "Town 0" in str(list(steps.values()))
    api.erase("beers", 1, actor=admin_user)
    assert "Town 0" not in str(list(steps.values()))


def test_cases_follow_a_renamed_column_so_that_its_new_definition_goes_live(model, agent, owner):
    api.change_column("beers", "ounces", name="size", actor=owner)
    model.script(lambda request: {"size": cleaner.records_in(request)[0]["size"].removesuffix(" oz")})
    renamed = cleaner.definition() | {"datasets": {"beers": {"write": ["size"]}}}
    assert api.save_agent(renamed, actor=owner).version.number == 2
    assert [cleaner.records_in(request)[0]["size"] for request in model.requests] == ["16 oz", "12"]
