import pytest

from inkover import api
from inkover_agents.cases.verbs import save_cases
from inkover_agents.drafts import catalog, changes, exchange, saving, verbs
from inkover_agents.drafts.problems import problems_of
from inkover_agents.models import Agent, Draft, Schedule
from inkover_agents.schedules.verbs import save_schedule
from inkover_staging.errors import Conflict, InvalidInput, NotAllowed, NotFound
from inkover_staging.fence import fenced
from tests.builder.drafting import TIDY, drafted, save
from tests.interfaces.conftest import as_person

pytestmark = pytest.mark.builder

STAGES = [{"name": "one", "ask": "First?"}, {"name": "v1.2", "ask": "Second?"}]


@pytest.fixture
def agent(owner):
    return api.save_agent(TIDY, actor=owner)


def paths(found):
    return [one.path for one in found]


def test_a_patch_changes_only_its_paths(editor, agent):
    draft = drafted(editor, agent, {"limits.steps": 5, "datasets.products.write.1": "price", "schedule.every": "1 day"})

    assert draft.definition == TIDY | {"datasets": {"products": {"write": ["name", "price"]}}, "limits": {"steps": 5}}
    assert paths(changes.changes_of(draft)) == ["datasets.products.write", "limits.steps", "schedule"]
    assert Agent.objects.get().version.definition == TIDY


def test_a_stage_goes_by_its_name(editor):
    patch = {r"workflow.v1\.2.ask": "Changed?", "workflow.one": None, "workflow.last": {"ask": "Last?"}}

    assert drafted(editor, patch=patch, workflow=STAGES).definition["workflow"] == [
        {"name": "v1.2", "ask": "Changed?"},
        {"name": "last", "ask": "Last?"},
    ]


@pytest.mark.parametrize(
    "patch", [{"": 1}, {"a..b": 1}, {"name.x": 1}, {"datasets.products.write.7": "x"}, {"a": "\0"}]
)
def test_a_bad_patch_changes_nothing(editor, patch):
    draft = drafted(editor)
    with pytest.raises(InvalidInput):
        verbs.patch_draft(draft, {"purpose": "New"} | patch, actor=editor)
    assert Draft.objects.get().definition == TIDY


def test_a_stale_revision_overwrites_nothing(editor):
    draft = drafted(editor)
    verbs.patch_draft(draft, {"purpose": "By the Builder"}, actor=editor, revision=draft.revision)
    with pytest.raises(Conflict):
        verbs.patch_draft(draft, {"purpose": "Mine"}, actor=editor, revision=draft.revision)
    assert Draft.objects.get().definition["purpose"] == "By the Builder"


@pytest.mark.parametrize(
    ("patch", "path"),
    [
        ({"tools": ["invented"]}, "tools"),
        ({"model": "invented"}, "model"),
        ({"specialists": ["invented"]}, "specialists"),
        ({"datasets.invented": {}}, "datasets.invented"),
        ({"datasets.products.read": ["cost"]}, "datasets.products.read"),
        ({"datasets.products.write": ["id"]}, "datasets.products.write"),
        ({"limits.steps": 0}, "limits.steps"),
        ({"limit": 5}, ""),
        ({"output": {"type": "thing"}}, "output"),
        ({"schedule.cron": "often"}, "schedule"),
        ({"schedule": ["daily"]}, "schedule"),
        ({"workflow.a": {"each": "products", "batch": 0}}, "workflow.a.batch"),
        ({"workflow.a": {"code": "invented"}}, "workflow.a"),
        ({"workflow": "all"}, "workflow"),
        ({"name": "a/b"}, "name"),
    ],
)
def test_a_problem_has_its_path_and_is_never_saved(editor, patch, path):
    draft = drafted(editor)
    with pytest.raises(InvalidInput, match="Nothing was changed"):
        verbs.patch_draft(draft, patch, actor=editor, strict=True)
    draft = verbs.patch_draft(draft, patch, actor=editor)

    assert paths(problems_of(draft)) == [path]
    with pytest.raises(saving.HasProblems):
        save(draft)
    assert not Agent.objects.exists()


def test_a_name_is_neither_taken_nor_changed(editor, agent):
    assert paths(problems_of(drafted(editor))) == ["name"]
    assert paths(problems_of(drafted(editor, agent, {"name": "other"}))) == ["name"]
    assert paths(problems_of(drafted(editor, agent, {"specialists": ["tidy"]}))) == ["specialists"]


def test_the_catalog_holds_only_what_the_organization_has(editor, outsider, viewer, agent, settings):
    server = {"url": "http://127.0.0.1:9/", "read": ["find"]}
    settings.INKOVER_AGENTS = {"mcp_servers": {"crm": server}, "models": {"own": {"model": "openai:x", "api_key": "k"}}}
    mine, theirs = ({entry["name"] for entry in catalog.search(actor=actor)} for actor in (editor, outsider))

    assert {"tidy", "products", "crm.find"} <= mine - theirs and "own" in mine
    found = catalog.search("products stock", actor=editor, kind="dataset")[0]
    assert found["name"].endswith("products") and "cost" not in [field["name"] for field in found["fields"]]
    assert paths(problems_of(drafted(editor, agent, {"tools": ["crm.invented"]}))) == ["tools"]
    with pytest.raises(NotAllowed):
        catalog.search(actor=viewer)


def test_only_its_person_saves_it_and_only_as_they_saw_it(editor, owner):
    seen = drafted(editor)
    with fenced(read_only=True):
        draft = verbs.patch_draft(seen, {"datasets.products.delete": True}, actor=editor)
        with pytest.raises(NotAllowed):
            saving.save_draft(draft, draft.digest, actor=editor)
    with pytest.raises(Conflict):
        saving.save_draft(draft, seen.digest, actor=editor)
    with pytest.raises(NotFound):
        saving.save_draft(draft, draft.digest, actor=owner)
    assert not Agent.objects.exists()


def test_the_schedule_is_saved_with_the_definition_or_neither(editor, monkeypatch):
    draft = drafted(editor, patch={"schedule.every": "24 hours"})
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(Schedule, "save", lambda self: 1 / 0)
        save(draft)
    assert not Agent.objects.exists()

    agent = save(draft)
    assert changes.changes_of(Draft.objects.get()) == [] and agent.schedules.get().every.days == 1
    save(verbs.patch_draft(draft, {"schedule.cron": "0 2 * * *"}, actor=editor))
    assert (agent.schedules.get().cron, agent.versions.count()) == ("0 2 * * *", 1)
    save(verbs.patch_draft(draft, {"schedule": None}, actor=editor))
    assert not agent.schedules.exists()


def test_a_change_can_be_left_out(editor, owner):
    agent = api.save_agent(TIDY | {"workflow": STAGES}, actor=owner)
    draft = drafted(editor, agent, {"workflow.one": None, "limits.steps": 5, "purpose": "New"})
    for path in ("workflow.one", "limits.steps"):
        draft = verbs.leave_out(draft, path, actor=editor)
    assert draft.definition == TIDY | {"workflow": STAGES, "purpose": "New"}


def test_two_editors_at_once_lose_nothing(editor, owner, agent):
    mine = {"instructions": "Tidy.\n\nBe very brief.", "datasets.products.write": ["name", "stock"], "purpose": "Mine"}
    theirs = {
        "instructions": "Tidy up.\n\nBe brief. Always.",
        "datasets.products.write": ["name", "price"],
        "purpose": "Theirs",
    }
    draft = drafted(editor, agent, mine)
    save(drafted(owner, agent, theirs | {"limits.steps": 9}))

    with pytest.raises(saving.Outdated) as refusal:
        save(draft)
    clash = refusal.value.clash
    assert set(paths(clash.mine)) == set(mine) and set(paths(clash.theirs)) == {*theirs, "limits.steps"}
    assert paths(clash.contested) == ["purpose"]

    verbs.leave_out(verbs.carry_over(draft, actor=editor), "purpose", actor=editor)
    assert save(draft).version.definition == {
        "name": "tidy",
        "instructions": "Tidy up.\n\nBe very brief. Always.",
        "datasets": {"products": {"write": ["name", "price", "stock"]}},
        "purpose": "Theirs",
        "limits": {"steps": 9},
    }


def test_a_schedule_that_changed_meanwhile_is_not_overwritten(editor, owner, agent):
    draft = drafted(editor, agent, {"schedule.every": "1 day"})
    save_schedule(agent, every="2 days", actor=owner)
    with pytest.raises(saving.Outdated):
        save(draft)


def test_a_version_that_waits_for_its_test_cases_is_not_passed_over(editor, owner, agent):
    save_cases(agent, [{"name": "Declines", "expect": {"declines": True}}], actor=owner)
    draft = drafted(editor, agent, {"limits.steps": 5})
    assert save(drafted(owner, agent, {"purpose": "Theirs"})).version.number == 1

    with pytest.raises(Conflict, match="owner has saved version 2"):
        api.save_agent(draft.definition, actor=editor, based_on=1)
    with pytest.raises(saving.Outdated):
        save(draft)
    save(verbs.carry_over(draft, actor=editor))
    assert agent.versions.get(number=3).definition == TIDY | {"purpose": "Theirs", "limits": {"steps": 5}}


def test_over_rest(editor, owner, agent):
    rest = as_person(editor)
    url = f"/api/v1/drafts/{rest.post('/api/v1/drafts/', {'agent': 'tidy'}, format='json').json()['id']}/"
    draft = rest.patch(url, {"patch": {"purpose": "Mine"}, "revision": 1}, format="json").json()
    assert (draft["changes"], draft["problems"]) == ([{"path": "purpose", "new": "Mine"}], [])
    api.save_agent(TIDY | {"window": 900}, actor=owner)

    refused = rest.post(f"{url}save/", {"digest": draft["digest"]}, format="json")
    assert refused.status_code == 409 and '{"path":"window","new":900}' in refused.text and "Mine" in refused.text
    digest = rest.post(f"{url}carry-over/", {}, format="json").json()["digest"]
    saved = rest.post(f"{url}save/", {"digest": digest}, format="json").json()
    assert saved["definition"] == TIDY | {"window": 900, "purpose": "Mine"}
    assert as_person(owner).get(url).status_code == 404


def card(client, draft):
    client.force_login(draft.person)
    return client.get(f"/admin/inkover_agents/draft/{draft.pk}/card/").json()["card"]


def test_the_card_of_a_new_agent_hides_nothing_that_save_confirms(editor, client):
    stage = {"name": "all", "each": "products", "examples": [{"input": {"name": "a"}, "output": {"name": "Unseen 1"}}]}
    output = {"type": "object", "properties": {"note": {"type": "string", "description": "Unseen 2"}}}
    long = "Be tidy. " * 200 + "Unseen 3"
    shown = card(client, drafted(editor, workflow=[stage], output=output, instructions=long, purpose="Unseen 4"))
    assert [shown.count(f"Unseen {n}") for n in (1, 2, 3, 4)] == [1, 1, 2, 2]  # The last two are in the summary too.


def test_an_old_export_is_not_called_saved_and_leads_to_restore(agent, owner, client):
    file = exchange.export(agent.version)
    api.save_agent(TIDY | {"purpose": "Newer"}, actor=owner)
    shown = card(client, exchange.import_draft(file, actor=owner))
    assert "Saved as" not in shown and "Carry my" not in shown and f'/{agent.pk}/history/">restore it' in shown


def test_a_card_marks_only_the_added_field_and_names_a_wrong_shape_plainly(agent, owner, client):
    shown = card(client, drafted(owner, agent, {"datasets.products.write": ["name", "sku"], "abilities": 7}))
    assert "<p>name<ins>, sku</ins></p>" in shown and "This needs a list." in shown
