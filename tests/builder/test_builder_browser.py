import io

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Agent, Run, Schedule
from inkover_agents.runtime import runner
from inkover_agents.schedules.firing import fire_due
from tests.builder.test_builder import PAGE, patch, put
from tests.builder.test_chat_browser import send
from tests.model_server import call
from tests.table_runs import cleaner

pytestmark = pytest.mark.builder

CSV = b"name,ounces,city,state\nPale,12.0 oz,Bend,OR\nStout,16,Madison WI,\n"


def work():
    runner.execute(Run.objects.get(status="queued").pk)


def test_from_a_csv_file_to_a_scheduled_agent_and_its_first_approved_change(visit, model, editor):
    def press(name):
        page.get_by_role("button", name=name, exact=True).last.click()

    page = visit(editor, PAGE)
    page.get_by_role("link", name="Import a file").click()
    page.get_by_label("File").set_input_files({"name": "beers.csv", "mimeType": "text/csv", "buffer": CSV})
    expect(page.get_by_role("columnheader", name="ounces")).to_be_visible()
    press("Import")
    expect(page.get_by_role("heading", name="beers", exact=True)).to_be_visible()
    page.locator("#nav-sidebar").get_by_role("link", name="Builder").click()

    send(page, "Tidy the sizes and places of my beers.")
    model.script(
        call("search_catalog", query="beers"),
        patch(
            put("name", "tidy-beers"),
            put("instructions", cleaner.INSTRUCTIONS),
            put("datasets.beers.write", cleaner.FIELDS),
            put("workflow.tidy.each", "beers"),
        ),
        call("ask_question", question="How often should it run?", choices=["Every night", "Only when I start it"]),
        patch(put("schedule.cron", "0 2 * * *")),
        "It runs at 2 each night. Try it, then save it.",
        cleaner.tidy,
    )
    work()
    card = page.locator(".draft-card")
    expect(card).to_contain_text("tidy-beers")
    press("Every night")
    expect(page.locator(".chat-turn[data-active]")).to_contain_text("Every night")
    work()
    expect(page.locator(".chat-answer").last).to_contain_text("Try it, then save it.")
    expect(card).to_contain_text("02:00")

    press("Try on 20 records")
    expect(card).to_contain_text("Waiting for a worker")
    work()
    expect(card).to_contain_text("would propose 3 changes")
    assert (found := Axe().run(page, "#ink")).violations_count == 0, found.generate_report()
    assert not Agent.objects.filter(name="tidy-beers").exists()
    press("Save agent")
    expect(card).to_contain_text("Saved as version 1")

    fire_due(now=Schedule.objects.get().next_at)
    work()
    page.goto("/admin/inkover_approvals/queue/")
    page.get_by_role("button", name="Approve all").click()
    page.get_by_role("dialog").get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("Nothing is waiting for review")).to_be_visible()
    api.export_table("beers", exported := io.StringIO(), actor=editor)
    assert exported.getvalue().splitlines()[1:] == ["Pale,12,Bend,OR", "Stout,16,Madison,WI"]
