import pytest
from playwright.sync_api import expect

from inkover import api
from inkover_agents.drafts import verbs
from inkover_agents.models import Agent, Draft, Run, Schedule
from inkover_agents.runtime import runner
from inkover_agents.schedules import firing
from inkover_staging.models import Proposal
from tests.builder.drafting import drafted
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


def test_typing_over_words_that_the_builder_has_changed_asks_which_stand(visit, editor):
    draft = drafted(editor, instructions="Be brief", purpose="Names")
    page = visit(editor, f"/admin/inkover_agents/draft/{draft.pk}/change/")
    card, choice = page.get_by_role("region", name="Draft", exact=True), page.get_by_role("dialog")

    verbs.patch_draft(draft, {"instructions": "Be thorough"}, actor=editor)
    page.get_by_label("Instructions", exact=True).fill("Be briefer")
    expect(choice.get_by_label("It now says")).to_have_value("Be thorough")
    page.keyboard.type(" and thorough")
    expect(choice.get_by_label("Yours")).to_have_value("Be briefer and thorough")
    assert Draft.objects.get().definition["instructions"] == "Be thorough"
    choice.get_by_role("button", name="Keep mine").click()
    expect(card).to_contain_text("Be briefer and thorough")

    verbs.patch_draft(draft, {"purpose": "Titles"}, actor=editor)
    page.get_by_label("Purpose").fill("Labels")
    choice.get_by_role("button", name="Keep the other").click()
    expect(page.locator("#form-status")).to_have_text("Your draft is kept as you type.")
    expect(page.get_by_label("Purpose")).to_have_value("Titles")
    expect(page.locator(".form-error")).to_have_count(0)
    assert Draft.objects.get().definition["purpose"] == "Titles"
