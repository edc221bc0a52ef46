import json
import threading

import pytest
from django.core.management import call_command
from django.db import connections

from inkover import api
from inkover_agents.models import Errand, Pass, Question, Step
from inkover_agents.tables import progress, upkeep
from inkover_staging import changesets
from tests.model_server import both_providers, error, say
from tests.shop.models import Product
from tests.table_runs import cleaner
from tests.table_runs.conftest import overwrite, sent, table


@api.register_stage
def small_cans_only(record, changed):
    return None if float(record["ounces"]) < 100 else "No can is that large."


def values(run, key):
    return dict(run.changeset.proposals.filter(key=key).values_list("field", "value"))


def sizes(model):
    return [len(cleaner.records_in(request)) for request in model.requests]


@both_providers
def test_identical_inputs_are_asked_once_and_each_record_gets_its_proposals(model, beers, tidy):
    beers(60, distinct=6)
    run = tidy(batch=4)
    assert (run.status, run.output, sizes(model)) == ("succeeded", {"records": 60, "pending": 120}, [4, 2])
    assert values(run, "60") == {"ounces": "12", "city": "Town 5", "state": "WI"}
    assert values(run, "59") == {"ounces": "12"}
    proposal = run.changeset.proposals.get(key="59")
    assert (proposal.reason, proposal.confidence, proposal.seen) == ("Unit removed from ounces.", 0.9, "12.0 oz")
    assert Step.objects.get(pk=proposal.step).label == "Stage tidy asked about 2 records"
    assert not Question.objects.exists() and not Errand.objects.exists()


def test_a_filter_picks_records_by_a_field_that_the_model_does_not_see(model, beers, tidy):
    beers(30)
    where = [{"field": "name", "op": "starts_with", "value": "Beer 2"}]
    run = tidy(where=where, read=[], write=["ounces"], parts={"datasets": {"beers": {"write": cleaner.FIELDS}}})
    assert (run.output["records"], sent(model)) == (11, [{"ounces": "12.0 oz"}])


def test_a_hidden_field_and_a_time_stamp_reach_no_model(model, owner):
    Product.objects.create(name="lamp", cost="cost-4711")
    model.script({"name": "Lamp"})
    workflow = [{"name": "name", "each": "products"}]
    agent = {"name": "n", "instructions": "Name.", "datasets": {"products": {"write": ["name"]}}, "workflow": workflow}
    run = api.start_run(api.save_agent(agent, actor=owner), actor=owner, wait=True)
    assert run.output == {"records": 1, "pending": 1} and "updated" not in sent(model)[0]
    assert "cost-4711" not in model.requests[0].raw + str(list(run.steps.values()))


def test_fields_may_have_the_names_of_the_wire_format(model, owner, tidy):
    table(owner, "id,reason,ounces", ["7,x,12 oz", "1,y,16 oz"])
    model.script({"groups": [{"_reason": "Units.", "changes": [{"_id": 2, "reason": "z"}]}]})
    run = tidy(batch=2, parts={"datasets": {"beers": {"write": ["reason"]}}})
    assert list(run.changeset.proposals.values_list("key", "value", "reason")) == [("2", "z", "Units.")]


@pytest.mark.parametrize(
    "bad",
    [
        {"groups": [{"changes": [{"id": 1, "ounces": "1"}, {"id": 9, "ounces": "1"}]}]},
        {"groups": [{"changes": [{"id": 1, "ounces": "1"}]}, {"changes": [{"id": 1, "ounces": "1"}]}]},
        say('{"groups": [{"changes": [{"id": 1, "ounces": "1"}]}]}', cut_off=True),
        error(400, "The context is too long."),
        "Sure!",
    ],
)
def test_a_bad_batch_is_refused_whole_and_split(model, beers, tidy, bad):
    beers(4)
    model.script(lambda request: bad if len(cleaner.records_in(request)) == 4 else cleaner.tidy(request))
    run = tidy(batch=4)
    assert (run.output, sizes(model)[-3:]) == ({"records": 4, "pending": 8}, [4, 2, 2])
    assert not run.changeset.proposals.filter(value="1").exists()


def test_a_record_that_fails_its_check_goes_back_is_listed_and_can_be_run_again(model, beers, tidy, owner, client):
    beers(5)
    huge = lambda record: cleaner.fixes(record) | ({"ounces": "900"} if record["city"] == "Town 2" else {})  # noqa: E731
    model.script(lambda request: cleaner.tidy(request, huge))
    run = tidy(batch=5, check="small_cans_only")
    assert (run.status, run.output["failed_keys"], sizes(model)) == ("succeeded", ["3"], [5, 1, 1, 1])
    assert "No can is that large." in model.requests[-1].last and values(run, "3") == {}
    client.force_login(owner)
    listed = client.get(f"/api/v1/runs/{run.pk}/failures/").json()["results"]
    assert listed == [{"stage": "tidy", "key": "3", "error": "No can is that large."}]

    model.script(cleaner.tidy)
    again = tidy(batch=4, instructions="Cans are small.", how={"retry": run.pk})
    assert (again.output, values(again, "3")) == ({"records": 1, "pending": 1}, {"ounces": "12"})
    with pytest.raises(api.InkoverError, match="failed records"):
        tidy(how={"retry": again.pk})


def test_a_record_that_the_provider_turns_away_is_asked_once_and_listed(model, beers, tidy):
    beers(4)
    model.script(lambda r: error(400, "Not that.") if "Town 2" in str(cleaner.records_in(r)) else cleaner.tidy(r))
    run = tidy(batch=4)
    assert (run.status, run.output["failed_keys"], sizes(model)) == ("succeeded", ["3"], [4, 2, 2, 1, 1])


def test_a_model_that_never_answers_usably_fails_the_run_early(model, beers, tidy):
    beers(300)
    model.script("No.")
    run = tidy()
    assert run.status == "failed" and "all failed" in run.reason and len(model.requests) <= 16 * 3


def test_a_run_fails_if_all_of_its_records_do_unless_they_failed_before(model, beers, tidy):
    dataset = beers(3)
    tidy()
    overwrite(dataset, 2, city="Moved")
    model.script("No.")
    assert [tidy().status, tidy().output["failed_keys"]] == ["failed", ["2"]]


def test_the_size_of_a_batch_is_tried_once_and_remembered(model, beers, tidy):
    beers(80)
    assert tidy().output == {"records": 80, "pending": 160}
    assert sizes(model) == [1] * 16 + [8, 32, 32, 20]
    del model.requests[:]
    tidy(how={"afresh": True})
    assert sizes(model) == [32, 32, 16]


@pytest.mark.parametrize(("capacity", "size"), [(10, 8), (3, 1)])
def test_a_model_that_passes_over_records_gets_smaller_batches(model, beers, tidy, capacity, size):
    beers(40)
    lazy = lambda record: cleaner.fixes(record) if record.get("id", 0) <= capacity else {}  # noqa: E731
    model.script(lambda request: cleaner.tidy(request, lazy))
    assert (tidy().output, Pass.objects.get().size) == ({"records": 40, "pending": 80}, size)


@pytest.mark.parametrize(("capacity", "size"), [(96, 96), (94, 32)])
def test_a_long_table_gets_large_batches_only_if_they_hold(model, beers, tidy, capacity, size):
    beers(250)
    lazy = lambda record: cleaner.fixes(record) if record.get("id", 0) <= capacity else {}  # noqa: E731
    model.script(lambda request: cleaner.tidy(request, lazy))
    assert (tidy(concurrency=1).output, Pass.objects.get().size) == ({"records": 250, "pending": 500}, size)
    assert sizes(model)[16:] == [8, 32, 96, *([69, 69] if size == 96 else [32] * 6 + [26])]


def test_a_budget_with_no_room_for_a_whole_round_still_finds_the_size(transactional_db, model, beers, tidy):
    beers(200)
    run = tidy(limits={"tokens": 24_000})
    assert (run.output, Pass.objects.get().size) == ({"records": 200, "pending": 400}, 32)


def test_calls_go_side_by_side_up_to_the_concurrency(transactional_db, model, beers, tidy):
    beers(24)
    together, flying, most = threading.Barrier(3), set(), []

    def reply(request):
        flying.add(request.number)
        most.append(len(flying))
        together.wait(30)
        flying.remove(request.number)
        return cleaner.tidy(request)

    model.script(reply)
    assert (tidy(batch=4, concurrency=3).output, max(most)) == ({"records": 24, "pending": 48}, 3)


@pytest.mark.parametrize("limits", [{"tokens": 6000}, {"steps": 5}, {"changes": 50}])
def test_a_limit_stops_it_and_the_next_run_does_the_rest(transactional_db, model, beers, tidy, limits):
    beers(100)
    run = tidy(batch=5, limits=limits)
    used = {"tokens": sum(sum(r.usage) for r in model.requests), "steps": len(model.requests)}
    [(name, limit)] = limits.items()
    assert run.status == "stopped" and limit * 0.75 <= used.get(name, run.changeset.size) <= limit
    upkeep.drop_abandoned_work()
    assert not Question.objects.exists()
    assert changesets.counts(tidy(batch=5).changeset)["pending"] == 200 - changesets.counts(run.changeset)["pending"]


def test_a_try_on_20_records_estimates_the_rest(model, beers, tidy, owner, settings, capsys):
    beers(220)
    connection = {"model": "openai:scripted", "base_url": f"{model.url}/v1", "price": {"input": 1, "output": 4}}
    settings.INKOVER_AGENTS = {"models": {"default": connection}}
    api.save_agent(cleaner.definition(), actor=owner)
    call_command("run_agent", "tidy-beers", "--sample", "20", user="owner")
    assert "20 of 20 records. The other 200 would take about" in capsys.readouterr().err
    [stage] = progress.of(Pass.objects.get().run)
    rest = tidy(batch=20)
    assert rest.output == {"records": 200, "pending": 400, "skipped": 20}
    assert stage.rest.tokens == pytest.approx(rest.tokens, 0.2) and stage.rest.cost == pytest.approx(rest.cost, 0.2)


def test_progress_says_what_is_left(transactional_db, model, beers, tidy, owner, client):
    beers(40)
    client.force_login(owner)
    seen = []

    def reply(request):
        if request.number == 2:
            seen.extend(client.get(f"/api/v1/runs/{Pass.objects.get().run_id}/progress/").json()["results"])
            connections.close_all()
        return cleaner.tidy(request)

    model.script(reply)
    run = tidy(batch=10, concurrency=1)
    assert (seen[0]["done"], seen[0]["left"]["records"]) == (20, 20) and seen[0]["left"]["seconds"] > 0
    assert seen[0]["left"]["tokens"] == pytest.approx(run.tokens / 2, 0.1)


def test_a_quote_is_verified_only_against_its_own_record(model, beers, tidy):
    beers(2)
    changes = [{"id": 1, "state": "WI", "quote": "Town 1 WI"}, {"id": 2, "state": "WI", "quote": "1  WI"}]
    model.script(json.dumps({"groups": [{"changes": changes}]}))
    found = dict(tidy(batch=2, quote=True).changeset.proposals.values_list("key", "evidence"))
    assert found == {"1": {"quote": "Town 1 WI", "verified": False}, "2": {"quote": "1  WI", "verified": True}}


def test_a_change_does_not_carry_the_reason_of_an_example_that_changed_nothing(beers, model, tidy):
    beers(1)
    model.script({"ounces": "12", "city": "Town 0", "state": "OR", "reason": "Nothing to change.", "confidence": 0.9})
    assert list(tidy().changeset.proposals.values_list("value", "reason", "confidence")) == [("12", None, None)]
