import pytest

from inkover import api
from inkover_agents import budgets
from inkover_agents.drafts import trying, verbs
from inkover_agents.models import Agent, Mark, Note, Spend
from inkover_staging.models import Proposal, Tally, WebhookMessage
from tests.builder.drafting import beers, drafted, save, tried
from tests.interfaces.conftest import as_person
from tests.model_server import call
from tests.shop.models import Product
from tests.table_runs import cleaner

pytestmark = pytest.mark.builder


@pytest.fixture
def draft(editor, model, settings):
    settings.INKOVER_AGENTS = {"models": {"default": {"model": "openai:scripted", "price": {"input": 1, "output": 5}}}}
    model.script(cleaner.tidy)
    beers(editor, 60)
    return drafted(editor, **cleaner.definition(batch=1, concurrency=1))


def test_a_try_shows_proposals_and_cost_and_leaves_nothing(draft, editor, client):
    trial = tried(draft, records=4)

    assert [(item["live"], item["value"]) for item in trial.items if item["field"] == "city"] == [
        ("Town 1 WI", "Town 1"),
        ("Town 3 WI", "Town 3"),
    ]
    assert (trial.records, trial.proposed, trial.whole.records) == (4, 8, 60)
    assert Spend.objects.get().tokens == trial.run.tokens > 0
    assert not (Proposal.objects.exists() or Tally.objects.exists() or Mark.objects.exists() or Agent.objects.exists())
    client.force_login(editor)
    assert "<ins>Town 3</ins>" in client.get(f"/admin/inkover_agents/draft/{draft.pk}/card/").json()["card"]
    assert client.get(f"/admin/inkover_agents/run/{trial.run.pk}/change/").status_code == 200
    assert as_person(editor).get(f"/api/v1/drafts/{draft.pk}/try/").json()["whole"]["records"] == 60
    assert trying.trial_of(verbs.patch_draft(draft, {"purpose": "New"}, actor=editor)).outdated

    whole = api.start_run(save(draft), actor=editor, wait=True)
    assert whole.output["records"] == 60 and whole.cost == pytest.approx(trial.whole.cost, rel=0.1)


def test_a_try_keeps_to_the_budget(draft, owner, model):
    budgets.set_budget(tokens=10, actor=owner)
    trial = tried(draft)
    assert (trial.run.status, trial.whole, model.requests) == ("stopped", None, [])


def test_a_tool_loop_sees_only_the_sample(editor, model):
    first, _, last = (Product.objects.create(name=name, price=1) for name in "abc")
    changes = [{"key": first.pk, "values": {"name": "A"}}, {"key": last.pk, "values": {"price": 2}}]
    model.script(call("count_records"), call("propose_changes", changes=changes), "Done.")
    trial = tried(drafted(editor, abilities=["notes"]), records=2)

    assert model.requests[1].last == '{"count":2}' and not any("note" in tool for tool in model.requests[0].tools)
    assert sorted(item["status"] for item in trial.items) == ["invalid", "pending"]
    assert (trial.answer, trial.whole.records, trial.whole.tokens) == ("Done.", 3, round(trial.run.tokens * 1.5))
    assert not Proposal.objects.exists() and not Note.objects.exists()


def test_tries_and_the_builders_turns_send_no_webhook_and_list_no_changeset(draft, editor, owner, settings, client):
    settings.INKOVER_WEBHOOK_URLS = ["http://127.0.0.1:9/hooks"]  # Messages are only queued here.
    api.create_webhook(settings.INKOVER_WEBHOOK_URLS[0], actor=owner)
    runs = [tried(draft, records=1).run]
    runs.append(api.take_turn(api.open_builder(actor=editor), "Hello.", actor=editor))
    api.stop_run(runs[1], actor=editor)
    assert not WebhookMessage.objects.exists()

    real = api.start_run(save(draft), actor=editor, wait=True, sample=1)
    assert WebhookMessage.objects.filter(topic="run.finished").count() == 1
    client.force_login(editor)
    assert list(client.get("/admin/inkover_staging/changeset/").context["cl"].result_list) == [real.changeset]


@pytest.mark.parametrize(("records", "offered"), [(3, True), (2, False)])
def test_the_other_records_are_offered_only_if_there_are_some(editor, model, client, records, offered):
    model.script(cleaner.tidy)
    beers(editor, records)
    run = api.start_run(api.save_agent(cleaner.definition(), actor=editor), actor=editor, wait=True, sample=2)
    client.force_login(editor)
    assert ("other records" in client.get(f"/admin/inkover_agents/run/{run.pk}/change/").text) == offered
