import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.db import connection
from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Conversation, Run
from inkover_agents.runtime import runner
from tests.builder.test_chat import PAGE, TIDY
from tests.model_server import call, say
from tests.shop.models import Product
from tests.verbs import update

pytestmark = pytest.mark.builder


def work():
    """What a worker would do with the newest run."""
    try:
        runner.execute(Run.objects.latest("pk").pk)
    finally:
        connection.close()


def send(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.get_by_role("textbox", name="Message").press("Enter")
    expect(page.locator(".chat-turn[data-active]")).to_contain_text(text)


def test_a_chat_from_its_first_file_to_its_deletion(visit, model, editor):
    lamp, go_on = Product.objects.create(name="lamp"), threading.Event()
    api.save_agent({"name": "speller", "instructions": "Spell."}, actor=editor)
    api.save_agent(TIDY | {"abilities": ["todos"], "specialists": ["speller"]}, actor=editor)
    model.script(
        say("I will read it first.") + call("read_file", file_path="/notes.txt"),
        call("write_todos", todos=[{"content": "Rename the lamp", "status": "in_progress"}]),
        call("ask_specialist", specialist="speller", task="Spell brass."),
        "B-r-a-s-s.",
        call("propose_changes", changes=[update(lamp, name="Brass lamp")]),
        say("It is **brass** now. <img src=x> ![](http://127.0.0.1/x.png)", pause=go_on),
    )
    page = visit(editor, PAGE)
    page.get_by_role("link", name="tidy").click()
    page.locator("#chat-file").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Brass."})
    expect(page.get_by_role("button", name="Remove notes.txt")).to_be_visible()
    send(page, "Rename the lamp, please.")

    with ThreadPoolExecutor(1) as worker:
        worker.submit(work)
        steps = ["I will read it first.", "read_file", "write_todos", "speller finished", "propose_changes"]
        try:
            for look_again in (page.wait_for_load_state, page.reload):
                look_again()
                expect(page.locator(".chat-work li")).to_have_text(steps)
                expect(page.locator(".chat-todos")).to_have_text("Rename the lamp")
                expect(page.locator(".chat-staged")).to_contain_text("Brass lamp")
                expect(page.locator(".chat-saying")).to_contain_text("It is **brass** now. <img src=x>")
            assert (found := Axe().run(page, "#ink")).violations_count == 0, found.generate_report()
        finally:
            go_on.set()
    expect(page.locator(".chat-answer strong")).to_have_text("brass")
    expect(page.locator(".chat-answer img")).to_have_count(0)
    page.get_by_text("Used 4 tools").click()
    expect(page.locator(".chat-work li")).to_have_text(steps)
    changeset = Run.objects.get().changeset_id
    expect(page.locator(".chat-staged a").last).to_have_attribute("href", re.compile(rf"changeset={changeset}$"))
    expect(page.get_by_role("link", name="Roll back")).to_have_attribute("href", re.compile(f"/{changeset}/rollback/"))

    send(page, "And now?")
    page.get_by_role("textbox", name="Message").press("Escape")
    expect(page.locator(".chat-turn").last).to_contain_text("editor stopped it.")
    assert set(Run.objects.values_list("saying", flat=True)) == {""}

    page.get_by_role("button", name="Rename Rename the lamp").click()
    page.get_by_label("Title").fill("Lamps")
    page.get_by_label("Title").press("Enter")
    expect(page.locator("#chat-title")).to_have_text("Lamps")
    page.get_by_role("button", name="Delete Lamps").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_text("Your conversations will be listed here.")).to_be_visible()
    assert (Conversation.objects.count(), Run.objects.count()) == (0, 2)
