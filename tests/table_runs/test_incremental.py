import pytest

from inkover import api
from inkover_agents import lessons
from inkover_agents.models import Mark
from tests.model_server import call
from tests.shop.models import Category, Product
from tests.table_runs import cleaner
from tests.table_runs.conftest import overwrite, sent, table

RATES = {}


@api.register_stage
def tax_rates(records):
    return [RATES.get(record.live["city"]) for record in records]


@pytest.fixture
def again(model, tidy):
    """The cities that another run sends to the model."""

    def run(**stage):
        since = len(model.requests)
        again.run = tidy(**{"batch": 50} | stage)
        assert again.run.status == "succeeded", again.run.reason
        return [record["city"] for record in sent(model, since)]

    again = run
    return run


def test_an_unchanged_table_costs_no_call_and_ten_edits_send_those_ten(model, beers, tidy):
    dataset = beers(100)
    tidy()
    calls = len(model.requests)
    second = tidy()
    assert (second.output, second.model_calls, len(model.requests)) == ({"records": 0, "skipped": 100}, 0, calls)
    for key in range(1, 101, 10):
        overwrite(dataset, key, city=f"Edited {key}")
    assert tidy().output["records"] == 10
    assert [record["city"] for record in sent(model, calls)] == [f"Edited {key}" for key in range(1, 101, 10)]


def test_reviewing_its_proposals_is_no_change(beers, again, owner):
    beers(4)
    again()
    proposals = again.run.changeset.proposals
    api.correct(proposals.get(key="1"), "11.2", actor=owner)
    api.reject(proposals.filter(key="3"), reason="A crowler.", actor=owner)
    api.approve(again.run.changeset, actor=owner)
    assert again() == []


def test_a_value_that_an_import_puts_back_is_tidied_again_once(beers, again, owner):
    dataset = beers(3)
    again()
    api.approve(again.run.changeset, actor=owner)
    overwrite(dataset, 1, ounces="12.0 oz")
    assert (again(), again()) == (["Town 0"], [])


def test_only_what_shapes_an_answer_counts_as_a_new_definition(beers, again):
    beers(2)
    assert [len(again(**stage)) for stage in ({}, {"batch": 3, "concurrency": 2}, {"instructions": "Take care."})] == [
        2,
        0,
        2,
    ]


def test_a_rollback_clears_the_marks_of_its_run_or_its_values(beers, again, owner):
    beers(3)
    again()
    api.approve(again.run.changeset, actor=owner)
    api.rollback(again.run.changeset, actor=owner)
    assert len(again()) == 3
    api.approve(again.run.changeset, actor=owner)
    api.rollback(again.run.changeset.proposals.filter(key="3"), actor=owner)
    assert (again(), again()) == (["Town 2"], [])


def test_an_answered_cell_costs_no_call_until_its_inputs_change_and_then_disagrees(beers, again, owner):
    dataset = beers(2)
    api.edit("beers", 1, {"ounces": "a 12 pack"}, actor=owner)
    assert again(write=["ounces"]) == ["Town 1 WI"]
    api.edit("beers", 1, {"ounces": "16 oz"}, actor=owner)
    assert again(write=["ounces"], instructions="Take care.") == ["Town 1 WI"]
    overwrite(dataset, 1, city="Moved")
    assert again(write=["ounces"], instructions="Take care.") == ["Moved"]
    assert list(again.run.changeset.proposals.values_list("value", "status")) == [("16", "overruled")]


def test_a_record_that_a_person_has_typed_anew_costs_no_call_until_part_of_it_changes(beers, again, owner):
    beers(1)
    again()
    api.edit("beers", 1, {"ounces": "16 oz", "city": "Bend", "state": "CA"}, actor=owner)
    assert (again(), again()) == ([], [])
    api.edit("beers", 1, {"city": "Salem"}, actor=owner)
    assert (again(), again()) == (["Salem"], [])


def test_a_new_definition_does_not_hide_that_the_inputs_of_an_answer_changed(beers, again, owner):
    dataset = beers(2)
    again(write=["ounces"])
    api.approve(again.run.changeset, actor=owner)
    overwrite(dataset, 1, city="Moved")
    assert again(write=["ounces"], instructions="Take care.") == ["Moved"]
    assert again(write=["ounces"], read=["ounces", "city"]) == []


def test_looked_up_data_is_an_input(model, beers, again, owner):
    beers(3)
    towns = table(owner, "town,mayor", ["Town 0,Ann", "Town 2,Bo"], name="towns")
    lookup = {"town": {"dataset": "towns", "by": "city", "match": "town"}, "tax": {"code": "tax_rates"}}
    stage = {"lookup": lookup, "parts": {"datasets": {"beers": {"write": cleaner.FIELDS}, "towns": None}}}
    RATES.clear()
    again(**stage)
    assert [record["town"] for record in sent(model)][:2] == [[{"town": "Town 0", "mayor": "Ann"}], []]
    overwrite(towns, 2, mayor="Cy")
    assert again(**stage) == ["Town 2"]
    RATES["Town 0"] = 7
    assert (again(**stage), sent(model)[-1]["tax"], again(**stage)) == (["Town 0"], 7, [])


def test_a_relation_is_looked_up_by_its_key_and_a_time_stamp_is_no_input(model, owner):
    Product.objects.create(name="lamp", category=Category.objects.create(name="Lights"))
    stage = {"name": "name", "each": "products", "lookup": {"kind": {"dataset": "categories", "by": "category"}}}
    rights = {"products": {"write": ["name"]}, "categories": None}
    api.save_agent({"name": "n", "instructions": "Name.", "datasets": rights, "workflow": [stage]}, actor=owner)
    model.script({"name": "Lamp"})
    api.approve(api.start_run("n", actor=owner, wait=True).changeset, actor=owner)
    assert api.start_run("n", actor=owner, wait=True).output == {"records": 0, "skipped": 1}
    assert sent(model)[0]["kind"] == [{"name": "Lights", "parent": None}]


def test_corrections_and_rejections_become_a_bounded_set_of_examples(model, beers, again, owner):
    dataset = beers(40)
    again()
    ounces = again.run.changeset.proposals.filter(field="ounces").order_by("pk")
    for number, proposal in enumerate(ounces[:20]):
        api.correct(proposal, f"11.{number}", actor=owner)
    api.reject(ounces.filter(status="pending"), reason="Kegs keep their unit.", actor=owner)
    overwrite(dataset, 40, city="Moved")
    again()
    request = model.requests[-1]
    earlier = str(request.messages[:-1])
    assert earlier.count("Kegs keep their unit.") == 1 and earlier.count('"ounces":"11.') == lessons.MAX_LESSONS - 1
    assert '{"ounces":"11.19","city":"Town 19","state":"WI"' in earlier
    assert sent(model)[-1]["rejected"] == [{"field": "ounces", "value": "12", "reason": "Kegs keep their unit."}]
    again(learn=False, instructions="Take care.")
    assert len(model.requests[-1].messages) == 2


def test_a_tool_loop_learns_from_review_too(model, beers, owner):
    beers(1)
    api.save_agent({"name": "loop", "instructions": "Tidy.", "datasets": {"beers": {"write": ["ounces"]}}}, actor=owner)
    model.script(call("propose_changes", changes=[{"key": 1, "values": {"ounces": "12"}}]), "Done.")
    api.correct(api.start_run("loop", actor=owner, wait=True).changeset.proposals.get(), "11.2", actor=owner)
    api.start_run("loop", actor=owner, wait=True)
    assert '"output":{"ounces":"11.2"}' in model.requests[-1].system


def test_erasing_a_record_reaches_its_mark_its_case_and_the_runs_that_learned_from_it(
    model, beers, again, owner, admin_user
):
    dataset = beers(2)
    again()
    first = again.run
    api.correct(first.changeset.proposals.get(key="1"), "secret-11", actor=owner)
    api.cases_from_review(first, actor=owner)
    overwrite(dataset, 2, city="Moved")
    again()
    assert "secret-11" in str(list(again.run.steps.values()))
    api.erase("beers", 1, actor=admin_user)
    assert "secret-11" not in str(list(again.run.steps.values())) and not first.agent.cases.exists()
    assert list(Mark.objects.values_list("key", flat=True)) == ["2"]
    overwrite(dataset, 1, ounces="12")
    again(how={"afresh": True})
    assert "secret-11" not in model.requests[-1].raw
