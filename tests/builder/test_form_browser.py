import pytest
from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Agent, Run, Schedule
from inkover_agents.runtime import runner
from inkover_agents.schedules import firing
from inkover_staging.models import Proposal
from tests.table_runs import cleaner

pytestmark = pytest.mark.builder

CSV = b"name,ounces\nPale,12.0 oz\nStout,16.0 oz.\nLager,19.2 ounce\n"


def work():
    """As a worker would."""
    runner.execute(Run.objects.get(status="queued").pk)


def test_from_a_csv_file_to_a_scheduled_agent_and_its_first_approved_change(visit, broker, model, editor, owner):
    model.script(cleaner.tidy)
    page = visit(editor, "/admin/inkover_staging/dataset/upload/")
    card = page.get_by_role("region", name="Draft", exact=True)
    page.locator("input[type=file]").set_input_files({"name": "beers.csv", "mimeType": "text/csv", "buffer": CSV})
    expect(page.get_by_role("cell", name="Stout")).to_be_visible()
    page.get_by_role("button", name="Import").click()

    page.get_by_role("link", name="Put an agent on a column").click()
    page.get_by_label("Column", exact=True).select_option("ounces")
    expect(page.get_by_role("columnheader", name="The right ounces")).to_be_visible()
    page.get_by_label("Describe the job").fill("A bare number.")
    page.get_by_role("row", name="12.0 oz").get_by_role("textbox").fill("12")
    page.get_by_role("button", name="Try 20 records").click()
    expect(card).to_contain_text("Waiting for a worker")
    work()
    expect(card.get_by_role("row", name="19.2 ounce").locator("ins")).to_have_text("19.2")
    assert not Proposal.objects.exists()

    page.get_by_label("Name", exact=True).first.fill("")
    page.get_by_label("It runs", exact=True).select_option("Every day")
    page.get_by_label("At", exact=True).fill("06:30")
    # A forced click does not wait for a card that is being drawn anew.
    expect(card.locator(".draft-summary")).to_contain_text("06:30")
    page.get_by_role("button", name="Save agent").click(force=True)
    expect(page.locator("#form").get_by_role("alert")).to_have_text("Give it a name.")
    page.get_by_label("Name", exact=True).first.fill("sizes")
    expect(card.get_by_role("heading", name="sizes")).to_be_visible()
    page.get_by_role("button", name="Save agent").click()
    expect(page.get_by_role("link", name="At 06:30 every day")).to_be_visible()

    page.get_by_role("button", name="Edit", exact=True).click()
    page.get_by_label("Purpose").fill("Mine")
    expect(card.locator("ins")).to_have_text("Mine")
    api.save_agent(Agent.objects.get().version.definition | {"limits": {"steps": 77}}, actor=owner)
    page.get_by_role("button", name="Save agent").click()
    expect(card.locator("ins")).to_have_text(["77", "Mine"])
    page.get_by_role("button", name="Carry my changes over").click()
    expect(page.get_by_label("Model calls")).to_have_value("77")
    page.get_by_role("button", name="Save agent").click()
    expect(page.get_by_role("heading", name="Definition, version 3")).to_be_visible()
    assert Agent.objects.get().version.definition.items() >= {"purpose": "Mine"}.items()

    firing.fire_due(Schedule.objects.get().next_at)
    work()
    page.goto("/admin/inkover_approvals/queue/")
    page.get_by_role("button", name="Approve all").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    expect(page.locator("#ink-toast")).to_contain_text("Approved")
    assert [record.live["ounces"] for record in api.read("beers", actor=editor)] == ["12", "16", "19.2"]
