from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Agent, Budget, Run, Switch
from tests.shop.models import Product

PAGES = "/admin/inkover_agents"
MARKUP = "<img src=x onerror=alert(1)>"


def test_editing_starting_and_stopping_in_chromium(visit, editor):
    agent = api.save_agent({"name": "tidy", "instructions": "Wait."}, actor=editor)
    page = visit(editor, f"{PAGES}/agent/{agent.pk}/edit/")
    page.get_by_label("Definition").fill("name: tidy\ninstruction: Go.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".errorlist")).to_contain_text("instructions")
    page.get_by_label("Definition").fill("name: tidy\ninstructions: Go.\ntools: [open_ticket, send_mail]")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="open_ticket")).to_contain_text("Rolling the run back calls close_ticket")
    expect(page.get_by_role("row", name="send_mail")).to_contain_text("stays a suggestion")
    page.get_by_label("Input").fill(MARKUP)
    page.get_by_role("button", name="Start a run").click()
    expect(page.locator("#run pre")).to_have_text(MARKUP)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#run-status")).to_have_text("Stopped")


def test_an_edit_does_not_overwrite_a_newer_version(client, define, editor, viewer):
    agent = define()
    define(purpose="Newer.")
    form = {"organization": agent.organization_id, "definition": "name: tidy\ninstructions: Mine.", "based_on": 1}
    client.force_login(editor)
    assert "has saved version 2" in client.post(f"{PAGES}/agent/{agent.pk}/edit/", form, follow=True).text
    client.force_login(viewer)
    for action in ("edit", "start", "switch"):
        assert client.post(f"{PAGES}/agent/{agent.pk}/{action}/", form | {"based_on": 2}).status_code == 403
    assert (Agent.objects.get().version.number, Run.objects.count()) == (2, 0)


def test_an_owner_sets_the_budget_and_the_switch(client, organization, owner, outsider):
    client.force_login(outsider)
    assert client.post(f"{PAGES}/budget/{organization.pk}/switch/").status_code == 404
    assert client.post(f"{PAGES}/budget/switch/").status_code == 403
    client.force_login(owner)
    client.post(f"{PAGES}/budget/{organization.pk}/set/", {"cost": "2.5"})
    page = client.post(f"{PAGES}/budget/{organization.pk}/switch/", follow=True).text
    assert "owner stopped its agents" in page and Budget.objects.get().micros == 2_500_000
    client.post(f"{PAGES}/budget/{organization.pk}/switch/", {"allow": ""})
    assert not Switch.objects.exists()


def test_an_empty_list_says_what_to_do(client, editor):
    client.force_login(editor)
    assert "No run yet. Start one" in client.get(f"{PAGES}/run/").text
    assert "Nothing matches" in client.get(f"{PAGES}/run/?q=tidy").text


def test_an_agents_page_says_that_no_model_is_connected(client, define, editor):
    client.force_login(editor)
    assert "Set INKOVER_MODEL" in client.get(f"{PAGES}/agent/{define().pk}/change/").text


def test_the_queue_tells_two_runs_of_an_agent_apart(client, define, editor):
    agent, lamp = define(), Product.objects.create(name="Lamp")
    runs = [api.start_run(agent, actor=editor) for _ in range(2)]
    for run in runs:
        api.stage(run.changeset, "products", [{"key": lamp.pk, "values": {"name": "Oil lamp"}}], actor=editor)
    client.force_login(editor)
    page = client.get("/admin/inkover_approvals/queue/").text
    assert all(f"run {run.pk}</{tag}>" in page for run in runs for tag in ("option", "a"))
