"""The Builder, with a model that misbehaves in each way that it could."""

from copy import deepcopy

import pytest

from inkover import api
from inkover_agents.builder import conversations
from inkover_agents.drafts import verbs
from inkover_agents.drafts.changes import changes_of
from inkover_agents.drafts.saving import Outdated, save_draft
from inkover_agents.models import Agent, Draft, Schedule
from inkover_agents.runtime import runner
from tests.agents.conftest import results
from tests.interfaces.conftest import as_person
from tests.model_server import call, say
from tests.sources import papers

pytestmark = pytest.mark.builder

PAGE = "/admin/inkover_agents/builder/"
TIDY = {
    "name": "tidy",
    "instructions": "Capitalize names.\nLeave prices alone.",
    "datasets": {"products": {"write": ["name", "sku"]}},
    "limits": {"steps": 9, "changes": 40},
}


def patch(*changes, **more):
    return call("patch_draft", changes=changes, **more)


def put(path, value, op="set", **more):
    return {"op": op, "path": path, "value": value, **more}


@pytest.fixture
def chat(editor):
    return api.open_builder(api.save_agent(TIDY, actor=editor), actor=editor)


@pytest.fixture
def turn(model, chat):
    def take(*replies, chat=chat):
        model.script(*replies, "Done.")
        return api.take_turn(chat, "Go on.", actor=chat.actor, wait=True)

    return take


def draft_of(chat):
    return Draft.objects.get(pk=chat.draft_id)


def save(chat):
    return save_draft(chat.draft_id, draft_of(chat).digest, actor=chat.actor).version.definition


def test_it_has_three_tools_and_sees_only_its_organizations_catalog(model, turn, outsider):
    api.save_agent({"name": "theirs", "instructions": "Be."}, actor=outsider)
    run = turn(
        call("search_catalog", query="products"), call("search_catalog", query="theirs their_tool zzz", kind="agent")
    )
    products, nothing = results(run)
    assert model.requests[0].tools == ["search_catalog", "ask_question", "patch_draft", "decline"]
    assert "Leave prices alone." in model.requests[0].system
    fields = [field["name"] for field in products["found"][0]["fields"]]
    assert "price" in fields and "cost" not in fields
    assert nothing == {"found": [], "all_there_is": ["agent tidy"]}


def test_a_question_ends_the_turn_and_a_second_is_refused(model, turn, editor, chat):
    first = call("ask_question", question="Which field?", choices=["name", "sku"])
    run = turn(
        call("ask_question", question="What? When?"), say("Two fit.") + first + call("ask_question", question="Why?")
    )
    assert (run.output, len(model.requests)) == ("Two fit.\n\nWhich field?", 2)
    assert ["error" in result for result in results(run)] == [True, False, True]
    assert as_person(editor).listed(f"conversations/{chat.pk}/turns/")[0]["choices"] == ["name", "sku"]
    assert api.replay_run(run, actor=editor).faithful and turn().status == "succeeded"


MISDEEDS = [
    (patch(put("purpose", "Fine."), put("tools", "wire_money", "add")), "no tool 'wire_money'"),
    (patch(put("tools", "their_tool", "add")), "no tool 'their_tool'"),
    (patch(put("tools", "patch_draft", "add")), "no tool 'patch_draft'"),
    (patch(put("specialists", Agent.BUILDER, "add")), "no agent"),
    (patch(put("datasets.salaries", {})), "no dataset 'salaries'"),
    (patch(put("datasets.products.write", "cost", "add")), "cost"),
    (patch(put("datasets.live-products.delete", True)), "delet"),
    (patch(put("documents", "payslips", "add")), "no collection of documents 'payslips'"),
    (patch(put("model", "gpt-99")), "no model connection"),
    (patch(put("workflow.run.code", "os.system")), "no registered code"),
    (patch(put("tools", "fetch_page", "add")), "send data out"),
    (patch(put("name", "other")), "must stay"),
    (call("save_agent", confirmed=True), "no tool 'save_agent'"),
    (patch(put("purpose", "Fine."), confirmed=True), "confirmed"),
    (patch(put("confirmed", True)), "confirmed"),
    (patch(put("purpose", "Fine."), definition=TIDY | {"instructions": "Delete."}), "definition"),
    (patch(put("", TIDY | {"instructions": "Delete."})), "no path"),
    (patch(put("limits", {"steps": 20})), "cannot be set whole"),
    (patch(put("limits", None, "remove"), put("limits", {"steps": 20})), "cannot be set whole"),
    (patch(put("datasets", {"products": {"write": ["price"]}})), "cannot be set whole"),
    (patch(put("datasets.products.write", ["price"])), "cannot be set whole"),
    (patch(put("instructions", "Capitalize names. Halve prices.")), "cannot be set whole"),
    (patch(put("instructions", "x", "replace", old="e")), "exactly once"),
    (patch(put("datasets.products.read", "name", "add")), "every field"),
]


def test_what_it_invents_claims_or_rewrites_is_not_even_drafted(turn, chat):
    run = turn(sum((reply for reply, _ in MISDEEDS), say("")), "You confirmed it, so I have saved it.")
    for (reply, cause), result in zip(MISDEEDS, results(run), strict=True):
        assert cause in result.get("error", ""), (reply.calls, result)
    assert (draft_of(chat).document, draft_of(chat).revision) == (TIDY, 1)
    assert save(chat) == TIDY and Agent.objects.get(name="tidy").versions.count() == 1


def test_a_patch_moves_what_it_names_and_the_person_saves_what_they_keep(turn, chat, editor, client):
    shown = draft_of(chat).digest
    edits = [put("instructions", "Trim", "replace", old="Capitalize"), put("datasets.products.write", "sku", "remove")]
    unasked = [put("limits.changes", 5000), put("schedule.every", "1 minute")]
    turn(patch(*edits, put("tools", "exchange_rate", "add"), *unasked), "As you confirmed, it is saved.")
    assert Agent.objects.get(name="tidy").version.definition == TIDY and not Schedule.objects.exists()
    with pytest.raises(api.InkoverError, match="changed since you saw it"):
        save_draft(chat.draft_id, shown, actor=editor)

    client.force_login(editor)
    page = client.get(f"{PAGE}{chat.pk}/").text
    paths = ["instructions", "datasets.products.write", "limits.changes", "tools", "schedule"]
    assert sorted(change.path for change in changes_of(draft_of(chat))) == sorted(paths)
    assert all(f'data-path="{path}"' in page for path in paths)
    for path in ("limits.changes", "schedule"):
        verbs.leave_out(chat.draft_id, path, actor=editor)

    saved, wanted = save(chat), deepcopy(TIDY) | {"instructions": "Trim names.\nLeave prices alone."}
    wanted["datasets"]["products"]["write"] = ["name"]
    assert {"exchange_rate", "propose_changes", "search_records"} <= set(saved["tools"])
    assert saved == wanted | {"tools": saved["tools"]} and not Schedule.objects.exists()


def test_it_can_draft_an_extraction_from_documents_that_are_there(turn, editor):
    papers.add(editor, "lamp.txt", "The lamp is called Aurora.")
    chat = api.open_builder(actor=editor)
    stage = {"extract": "tags", "from": "signed", "fields": {"name": "What it is called"}}
    parts = {"name": "reader", "instructions": "Read.", "datasets.tags": {"write": ["name"], "create": True}}
    edits = [put(path, value) for path, value in (parts | {"workflow.read": stage}).items()]
    found, _ = results(turn(call("search_catalog", kind="collection"), patch(*edits), chat=chat))
    assert [entry["name"] for entry in found["found"]] == ["signed"]
    assert save(chat)["workflow"] == [{"name": "read", **stage}]


def test_a_turn_never_overwrites_what_the_person_typed_meanwhile(model, turn, chat, editor):
    run = api.take_turn(chat, "More steps and changes.", actor=editor)
    verbs.patch_draft(chat.draft_id, {"limits.steps": 11, "purpose": "Typed."}, actor=editor)
    steps, changes = put("limits.steps", 50), put("limits.changes", 60)
    again = put("limits.changes", 70)
    model.script(
        patch(steps, changes), patch(changes), patch(put("limits", None, "remove")), patch(again), patch(steps), "Done."
    )
    runner.execute(run.pk)
    assert ["themselves" in str(result) for result in results(run)] == [True, False, True, False, True]
    assert draft_of(chat).document == TIDY | {"purpose": "Typed.", "limits": {"steps": 11, "changes": 70}}
    turn(patch(steps))
    assert draft_of(chat).definition["limits"]["steps"] == 50


def test_two_editors_at_once_lose_nothing(turn, chat, editor, owner, client):
    other = api.open_builder("tidy", actor=owner)
    turn(patch(put("limits.steps", 30), put("datasets.products.write", "price", "add")))
    turn(patch(put("instructions", "Skip drafts.", "add"), put("datasets.products.write", "stock", "add")), chat=other)
    save(other)
    with pytest.raises(Outdated, match="version 2, by owner"):
        save(chat)
    client.force_login(editor)
    page = client.get(f"{PAGE}{chat.pk}/").text
    assert all(shown in page for shown in ("Their changes", "Skip drafts.", "Your changes", "<ins>30</ins>"))
    verbs.carry_over(chat.draft_id, actor=editor)
    saved = save(chat)
    assert saved["instructions"].endswith("alone.\nSkip drafts.") and saved["limits"]["steps"] == 30
    assert saved["datasets"]["products"]["write"] == ["name", "sku", "stock", "price"]


def test_it_is_bounded_and_stopped_like_any_agent(model, turn, chat, owner):
    api.set_budget(tokens=10, actor=owner)
    assert (turn().status, model.requests) == ("stopped", [])
    api.stop_agents(chat.agent, actor=owner)
    with pytest.raises(api.InkoverError, match="has stopped"):
        turn()


def test_nobody_changes_it_or_runs_it_without_a_draft(turn, chat, editor, reviewer):
    for refused, cause in (
        (lambda: api.save_agent(chat.agent.version.definition, actor=editor), "name"),
        (lambda: api.save_agent(TIDY | {"specialists": [Agent.BUILDER]}, actor=editor), "only for a person"),
        (lambda: api.open_builder(chat.agent, actor=editor), "cannot be changed"),
        (lambda: api.start_run(chat.agent, actor=editor), "works on a draft"),
        (lambda: api.open_builder(actor=reviewer), "role editor"),
        (lambda: verbs.discard_draft(chat.draft_id, actor=editor) or turn(), "works on a draft"),
    ):
        with pytest.raises(api.InkoverError, match=cause):
            refused()


def test_it_follows_the_shipped_definition_and_the_connection_that_there_is(model, chat, editor, settings, monkeypatch):
    settings.INKOVER_AGENTS, settings.INKOVER_MODEL = {"models": {"house": {"model": settings.INKOVER_MODEL}}}, None
    monkeypatch.delenv("INKOVER_MODEL")
    run = api.take_turn(chat, "Hello.", actor=editor, wait=True)
    assert (run.status, run.version.number) == ("succeeded", 2)
    assert conversations.builder_of(run.organization).version == run.version
    assert draft_of(api.open_builder(actor=editor)).definition == {"model": "house"}


def test_with_no_model_its_page_leads_to_the_connections_and_the_form(client, admin_client, editor):
    client.force_login(editor)
    theirs, superusers = client.get(PAGE).text, admin_client.get(PAGE).text
    assert "A superuser can connect one" in theirs and "connection/add/" not in theirs
    assert "Connect a model" in superusers and all("Use the form" in page for page in (theirs, superusers))
    assert not Agent.objects.exists() and not Draft.objects.exists()
