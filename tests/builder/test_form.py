import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inkover import api
from inkover_agents.drafts import changes, verbs
from inkover_agents.drafts.form import editing
from inkover_agents.drafts.form.nodes import walk
from inkover_agents.models import Agent, Draft
from tests.builder.drafting import TIDY, controls, drafted, operate, save
from tests.interfaces.conftest import as_person

pytestmark = pytest.mark.builder

AGENTS = "/admin/inkover_agents/agent"


@pytest.fixture
def agent(owner, editor, client):
    client.force_login(editor)
    return api.save_agent(TIDY, actor=owner)


def errors(draft, **options):
    return {node.label: node.errors for node in walk(editing.form_of(draft, **options)) if node.errors}


def test_a_whole_definition_is_made_with_no_model_and_no_code(editor, agent):
    draft = operate(
        verbs.open_draft(actor=editor),
        *[("Name", "all"), ("Instructions", "Do it."), ("Add a dataset", "products")],
        *[("It may propose changes to", ["name", "stock"]), ("Every field", False), ("It may also read", ["price"])],
        *[("Create records", True), ("The usual tools for its datasets", False), ("", ["get_record", "open_ticket"])],
        *[("Other agents", ["tidy"]), ("It can", ["todos"]), ("Model calls", "40"), ("US dollars", ".5")],
        *[("It answers with", "object"), "Add a field", ("Field name", "size"), ("Type", "choice")],
        ("Choices, one on each line", "S\n M \n"),
        *[("Add a stage", "feed"), ("Source", "list.csv"), ("A row's record is the one with the same", ["name"])],
        *[("Add a stage", "each"), "Add a filter", ("Field", "price"), ("Test", "gt"), ("Value", "5")],
        *["Add an example", ("stock", "3"), ("Give a reason and a confidence", False)],
        *["Add a route", ("Go to", "feed"), ("Add a stage", "loop"), ("Its goal", "Check.")],
        *[("Which of the agent's tools it has", ["open_ticket"]), "Move loop up"],
        *[("It runs", "daily"), ("At", "06:30"), ("It runs", "weekly"), ("On", "5"), ("Time zone", "Asia/Tokyo")],
    )
    saved = save(draft)

    size = {"type": "string", "enum": ["S", "M"]}
    assert saved.version.definition == {
        "name": "all",
        "instructions": "Do it.",
        "tools": ["get_record", "open_ticket"],
        "specialists": ["tidy"],
        "datasets": {"products": {"write": ["name", "stock"], "read": ["price"], "create": True}},
        "abilities": ["todos"],
        "limits": {"steps": 40, "cost": 0.5},
        "output": {"type": "object", "properties": {"size": size}, "required": ["size"]},
        "workflow": [
            {"name": "feed", "feed": "products", "source": "list.csv", "match": ["name"]},
            {"name": "loop", "loop": "Check.", "tools": ["open_ticket"]},
            {
                "name": "records",
                "each": "products",
                "where": [{"field": "price", "op": "gt", "value": "5"}],
                "examples": [{"input": {"name": "", "stock": ""}, "output": {"stock": 3}}],
                "explain": False,
                "next": [{"to": "feed"}],
            },
        ],
    }
    assert (saved.schedules.get().cron, saved.schedules.get().timezone) == ("30 6 * * 5", "Asia/Tokyo")


def test_tools_are_marked_read_or_write(editor):
    [tools] = [control for control in controls(drafted(editor, tools=[])) if control.id == "f/tools"]
    tags = {option.value: option.tag for option in tools.options}
    assert (tags["exchange_rate"], tags["open_ticket"]) == ("read", "write") and "their_tool" not in tags


def test_errors_show_in_place(editor):
    draft = operate(drafted(editor, name=""), ("Tokens", "1,000"), ("Add a stage", "each"), ("Calls at once", "99"))
    assert errors(draft) == {
        "Tokens": ["This needs a whole number, in digits only."],
        "Calls at once": ["The most is 64."],
    }
    assert errors(draft, insist=True)["Name"] == ["Give it a name."]
    draft = operate(
        draft, ("Tokens", ""), ("Calls at once", ""), ("Add a stage", "feed"), "Add a route", ("Go to", "end")
    )
    assert list(errors(draft)) == ["Source"]


def test_routes_follow_a_stage_that_is_renamed(editor):
    stages = [{"name": "a", "ask": "A?", "next": [{"to": "b"}]}, {"name": "b", "ask": "B?"}]
    assert operate(drafted(editor, workflow=stages), ("Stage name", "c")).definition["workflow"][0]["next"] == [
        {"to": "c"}
    ]


def test_a_form_that_is_behind_overwrites_nothing(editor, client, agent):
    draft = drafted(editor, agent)
    verbs.patch_draft(draft, {"instructions": "By the Builder."}, actor=editor)
    edits = [
        {"id": "f/instructions", "value": "Mine.", "was": TIDY["instructions"]},
        {"id": "f/purpose", "value": "Mine.", "was": ""},
        {"id": "f/datasets/products:remove"},
    ]
    url = f"/admin/inkover_agents/draft/{draft.pk}/edit/"
    answer = client.post(url, {"edits": json.dumps(edits), "revision": draft.revision}).json()

    assert answer["behind"] and set(answer["refused"]) == {"f/instructions", "f/datasets/products:remove"}
    assert Draft.objects.get().definition == TIDY | {"instructions": "By the Builder.", "purpose": "Mine."}
    for bad in ("{", "{}", '[{"id": 1}]'):
        assert client.post(url, {"edits": bad}).json()["error"]


def test_typing_on_a_form_that_is_behind_keeps_the_builders_words(editor, client, agent):
    draft, was = drafted(editor, agent), TIDY["instructions"]
    verbs.patch_draft(draft, {"instructions": f"{was}\nBy the Builder."}, actor=editor)
    edits = json.dumps([{"id": "f/instructions", "value": f"Mine. {was}", "was": was}])
    client.post(f"/admin/inkover_agents/draft/{draft.pk}/edit/", {"edits": edits, "revision": draft.revision})
    assert Draft.objects.get().definition["instructions"] == f"Mine. {was}\nBy the Builder."


def test_edit_goes_on_with_the_unsaved_draft(client, agent, owner, editor):
    url = client.post(f"{AGENTS}/{agent.pk}/build/").url
    api.save_agent(TIDY | {"purpose": "Theirs"}, actor=owner)
    assert client.post(f"{AGENTS}/{agent.pk}/build/").url == url and Draft.objects.get().base.number == 2
    verbs.patch_draft(Draft.objects.get(), {"window": 900}, actor=editor)
    assert url in client.get(f"{AGENTS}/add/").text


def test_history_shows_each_change_and_restores(client, agent, owner):
    api.save_agent(TIDY | {"instructions": "Tidy.\n\nBe <b>thorough."}, actor=owner)
    assert "Be <del>brief</del><ins>&lt;b&gt;thorough</ins>." in client.get(f"{AGENTS}/{agent.pk}/history/").text
    assert "<ins>brief</ins>" in client.get(f"{AGENTS}/{agent.pk}/history/?against=live").text

    client.post(f"{AGENTS}/{agent.pk}/build/", {"version": 1})
    restored = save(Draft.objects.get()).version
    assert (restored.number, restored.definition) == (3, TIDY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_old_export_comes_back_without_overwriting(client, agent, owner, editor, encoding):
    exported = client.get(f"{AGENTS}/{agent.pk}/export/").text
    api.save_agent(TIDY | {"purpose": "Theirs"}, actor=owner)
    file = SimpleUploadedFile("tidy.yaml", f"{exported}window: 900\n".replace("\n", "\r\n").encode(encoding))

    assert "Their changes" in client.post(f"{AGENTS}/add/", {"import": "", "file": file}, follow=True).text
    draft = verbs.carry_over(Draft.objects.get(), actor=editor)
    assert save(draft).version.definition == TIDY | {"purpose": "Theirs", "window": 900}


def test_an_import_is_a_draft_with_its_problems_in_place(client, agent):
    for text, said in (("a: [", "not valid YAML"), ("- a", "is a mapping"), ("", "is a mapping")):
        assert said in client.post(f"{AGENTS}/add/", {"import": "", "definition": text}).text
    page = client.post(f"{AGENTS}/add/", {"import": "", "definition": "name: new\ntools: [invented]"}, follow=True)
    assert "There is no tool" in page.text and Agent.objects.count() == 1


def test_the_yaml_page_loses_neither_editors_change(client, agent, owner):
    api.save_agent(TIDY | {"purpose": "Theirs"}, actor=owner)
    form = {"definition": json.dumps(TIDY | {"window": 900}), "based_on": 1}
    page = client.post(f"{AGENTS}/{agent.pk}/edit/", form, follow=True).text

    assert "<ins>Theirs</ins>" in page and "<ins>900</ins>" in page and agent.versions.count() == 2
    assert changes.clash_of(Draft.objects.get()).merged == TIDY | {"purpose": "Theirs", "window": 900}


def test_rest_overwrites_nobody_by_default(agent, editor):
    rest = as_person(editor)
    assert rest.send("agents/", definition=TIDY).status_code == 200
    assert rest.send("agents/", definition=TIDY | {"window": 900}).status_code == 409
    assert rest.send("agents/", definition=TIDY | {"window": 900}, based_on=1).json()["version"] == 2
