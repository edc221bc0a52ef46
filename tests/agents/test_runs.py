import json

import pytest
import yaml
from django.core.management import CommandError, call_command

from inkover import api
from inkover_agents.models import Run, Step
from tests.agents.conftest import SECRET
from tests.model_server import KEY, both_providers, call, error
from tests.shop.models import Product
from tests.verbs import live, statuses, update

DEFINITION = """
name: tidy-products
purpose: Clean up names
instructions: A name starts with a capital.
model: default
datasets:
  products: {write: [name, price]}     # `read` narrows what it sees
tools: [search_records, propose_changes]
specialists: []                             # names of other agents
output: {type: object}                      # JSON Schema of its answer
limits: {steps: 25, tokens: 200000, seconds: 900, changes: 5000}
"""


@api.register_stage
def capitalize(context):
    changes = [{"key": r.key, "values": {"name": r.live["name"].title()}} for r in context.read("products")]
    return {"staged": len(context.stage("products", changes))}


@api.register_stage
def write_directly(context):
    Product.objects.update(name="overwritten")


@both_providers
def test_a_tool_loop_stages_and_leaves_live_data_alone(model, editor, lamp):
    api.save_agent(yaml.safe_load(DEFINITION), actor=editor)
    proposal = call("propose_changes", dataset="products", changes=[update(lamp, name="Lamp")])
    model.script(call("search_records", dataset="products"), proposal, {"fixed": 1})
    run = api.start_run("tidy-products", input="Tidy up.", actor=editor, wait=True)
    assert (run.status, run.reason, run.output) == ("succeeded", "", {"fixed": 1})
    assert statuses(run.changeset) == ["pending"] and live(lamp, "name") == "lamp"
    assert json.loads(model.requests[1].last)["records"][0]["values"]["name"] == "lamp"
    assert run.changeset.run_number == run.pk and run.changeset.closed_at
    assert Step.objects.get(pk=run.changeset.proposals.get().step).data["tool"] == "propose_changes"
    assert (run.model_calls, run.tokens) == (3, sum(sum(request.usage) for request in model.requests))
    assert SECRET not in str([request.raw for request in model.requests]) + str(list(run.steps.values()))


def test_a_name_and_instructions_are_enough(model, editor):
    api.save_agent({"name": "hello", "instructions": "Greet."}, actor=editor)
    assert api.start_run("hello", actor=editor, wait=True).output == "Done."


@both_providers
def test_a_refused_key_fails_the_run_and_keeps_what_was_staged(model, run, lamp):
    model.script(call("propose_changes", changes=[update(lamp, name="Lamp")]), error(401, f"Bad key {KEY}"))
    done = run()
    assert (done.status, len(model.requests), statuses(done.changeset)) == ("failed", 2, ["pending"])
    assert "refused the API key" in done.reason and KEY not in done.reason + str(list(done.steps.values()))


def test_a_workflow_of_code_needs_no_model(run, lamp, settings, monkeypatch):
    settings.INKOVER_MODEL = ""
    monkeypatch.delenv("INKOVER_MODEL", raising=False)
    done = run(workflow=[{"name": "clean", "code": "capitalize"}])
    assert (done.status, done.output, done.uses_model) == ("succeeded", {"staged": 1}, False)
    assert done.changeset.proposals.get().value == "Lamp"


def test_a_stage_cannot_write_to_a_dataset(run, lamp):
    done = run(workflow=[{"name": "cheat", "code": "write_directly"}])
    assert done.status == "failed" and "stage the change instead" in done.reason


@both_providers
def test_record_by_record_gives_examples_as_turns(model, run, lamp):
    model.script(lambda request: {"name": json.loads(request.last)["name"].title(), "price": "10.00"})
    examples = [{"input": {"name": "desk", "price": "1.00"}, "output": {"name": "Desk"}}]
    done = run(workflow=[{"name": "fix", "each": "products", "examples": examples}])
    assert (done.status, done.output) == ("succeeded", {"records": 1, "pending": 1})
    assert [m["role"] for m in model.requests[0].messages][-3:] == ["user", "assistant", "user"]
    assert "json_schema" in model.requests[0].raw


def test_the_commands_load_and_run_without_a_worker(model, editor, lamp, tmp_path, capsys):
    (tmp_path / "agent.yaml").write_text(DEFINITION)
    call_command("load_agent", tmp_path / "agent.yaml", user="editor")
    model.script({"fixed": 0})
    call_command("run_agent", "tidy-products", user="editor")
    assert "succeeded" in capsys.readouterr().out
    model.script(call("decline", reason="No products."))
    with pytest.raises(CommandError, match=r"declined.*No products"):
        call_command("run_agent", "tidy-products", user="editor")


def test_rest_starts_lists_and_stops(client, define, editor, outsider):
    define()
    client.force_login(editor)
    started = client.post("/api/v1/runs/", {"agent": "tidy", "input": "Go."}, content_type="application/json")
    run = Run.objects.get()
    assert started.status_code == 202
    assert started.json().items() >= {"id": run.pk, "status": "queued", "changeset": run.changeset_id}.items()
    assert client.get(f"/api/v1/runs/{run.pk}/steps/").json() == {"results": [], "next": None}
    assert client.post(f"/api/v1/runs/{run.pk}/stop/").json()["status"] == "stopped"
    client.force_login(outsider)
    assert client.get("/api/v1/runs/").json()["results"] == []
    assert {client.get(f"/api/v1/runs/{run.pk}/{part}").status_code for part in ("", "steps/")} == {404}


def test_the_pages_show_a_run_only_to_members(client, model, run, editor, outsider):
    done = run()
    pages = [f"run/{done.pk}/change/", f"agent/{done.agent_id}/change/", f"agent/{done.agent_id}/edit/"]
    client.force_login(editor)
    for page in [*pages, "run/", "agent/", "agent/add/"]:
        assert client.get(f"/admin/inkover_agents/{page}").status_code == 200
    client.force_login(outsider)
    assert {client.get(f"/admin/inkover_agents/{page}").status_code for page in pages} == {404}
