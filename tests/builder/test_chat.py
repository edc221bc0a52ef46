import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inkover import api
from inkover_agents import runs
from inkover_agents.chat import files, markdown
from inkover_agents.models import ChatMessage, Conversation, Memory, Run, RunStatus, WorkspaceFile
from inkover_agents.runtime import runner
from inkover_audit.models import Event
from tests.agents.conftest import results
from tests.builder.drafting import beers
from tests.interfaces.conftest import as_person
from tests.model_server import call
from tests.shop.models import Product
from tests.sources import files as papers
from tests.table_runs import cleaner
from tests.verbs import update

pytestmark = pytest.mark.builder

API, PAGE = "/api/v1/", "/admin/inkover_agents/conversation/"
TIDY = {"name": "tidy", "instructions": "Be tidy.", "datasets": {"products": {"write": ["name"]}}}


@pytest.fixture
def chat(editor):
    return api.open_conversation(api.save_agent(TIDY, actor=editor), actor=editor)


def attach(chat, name="notes.txt", content=b"Lamps are brass."):
    return api.attach_file(chat, io.BytesIO(content), name=name, actor=chat.actor)


def test_a_whole_conversation_over_rest(model, editor):
    api.save_agent(TIDY, actor=editor)
    rest = as_person(editor)
    here = f"conversations/{rest.send('conversations/', agent='tidy').json()['id']}/"
    upload = SimpleUploadedFile("Prix d'été.csv", "name;prix\nlampe;9 €\n".encode("utf-16"))
    file = rest.post(f"{API}{here}files/", {"file": upload}, format="multipart").json()
    turn = rest.send(f"{here}turns/", text="What does\nit cost?")
    assert (turn.status_code, turn.json()["files"], turn.json()["reply"]) == (202, ["Prix d'été.csv"], None)
    assert rest.send(f"{here}turns/", text="Well?").status_code == 409

    model.script(call("read_file", file_path="/Prix d'été.csv"), "**9 €**")
    runner.execute(turn.json()["id"])

    assert "/Prix d'été.csv" in model.requests[0].last and "lampe;9 €" in model.requests[1].last
    assert "write_file" not in model.requests[0].tools
    assert [turn["reply"] for turn in rest.get(f"{here}turns/").json()["results"]] == ["**9 €**"]
    assert rest.get(here).json()["title"] == "What does it cost?"
    assert rest.patch(API + here, {"title": "Prices"}, format="json").json()["title"] == "Prices"
    download = rest.get(f"conversation-files/{file['id']}/")
    assert "9 €" in download.text and download["Content-Disposition"].startswith("attachment")
    assert rest.send(f"{here}turns/", text=" ").status_code == 400


def test_not_even_an_owner_reads_someone_elses_conversation(chat, owner, client):
    api.rename_conversation(chat, "My secret plan", actor=chat.actor)
    rest, here, file = as_person(owner), f"conversations/{chat.pk}/", f"conversation-files/{attach(chat).pk}/"
    client.force_login(owner)
    refused = [rest.get(path) for path in (here, f"{here}turns/", f"{here}files/", file)]
    refused += [rest.send(f"{here}turns/", text="Hi."), rest.delete(API + file), client.get(f"{PAGE}{chat.pk}/")]
    assert {response.status_code for response in refused} == {404}
    assert "secret" not in rest.get("conversations/").text + rest.get("events/").text + client.get(PAGE).text


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "photo.png"),
        ("cut.pdf", b"%PDF-1.7 and no more", "damaged"),
        ("prices.xlsx", b"PK\x03\x04 and so on", "imported as a dataset"),
        ("scan.pdf", papers.pdf([papers.SCAN]), "only pictures"),
        ("old.csv", "Café Müller".encode("cp1252"), "save it as UTF-8"),
        ("empty.txt", b" \n", "no text"),
        ("long.txt", b"x " * 500_001, "1,000,000 characters"),
        ("huge.txt", b"x" * (files.MAX_BYTES + 1), "20 MB"),
        ("..", b"x", "needs a name"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_an_attachment_that_will_not_do_says_why(chat, name, content, cause):
    with pytest.raises(api.InkoverError, match=cause):
        attach(chat, name, content)
    assert not chat.files.exists()


def test_a_pdf_and_a_docx_reach_the_agent_as_text(model, chat, editor):
    attach(chat, "terms.pdf", papers.pdf([papers.SCAN, "Payment is due in 30 days."]))
    attach(chat, "Letter.DOCX", papers.docx(["Dear Ada,", "the lamp is brass."]))
    model.script(call("read_file", file_path="/terms.pdf.txt") + call("read_file", file_path="/Letter.DOCX.txt"), "So.")
    terms, letter = results(api.take_turn(chat, "", actor=editor, wait=True))
    assert "[Page 1: a scan" in terms and "due in 30 days" in terms and "the lamp is brass." in letter


def test_an_attachment_replaces_nothing_and_stays_in_the_workspace(chat, monkeypatch):
    names = ["a.txt", "a.txt", "../../b.md", "C:\\Users\\c.CSV", "d.png"]
    assert [attach(chat, name).path for name in names] == ["/a.txt", "/a (2).txt", "/b.md", "/c.CSV", "/d.png.txt"]
    monkeypatch.setattr(WorkspaceFile, "MOST", 5)
    with pytest.raises(api.InkoverError, match="Remove one first"):
        attach(chat)


def test_an_agent_that_could_send_a_file_out_gets_none(model, editor):
    definition = {"name": "fetcher", "instructions": "Fetch."}
    chat = api.open_conversation(api.save_agent(definition, actor=editor), actor=editor)
    attach(chat)
    api.save_agent(definition | {"tools": ["fetch_page"]}, actor=editor)
    with pytest.raises(api.InkoverError, match="its attachments"):
        attach(chat)
    run = api.take_turn(chat, "Go.", actor=editor, wait=True)
    assert (run.status, "its attachments" in run.reason, model.requests) == ("failed", True, [])


def test_markdown_runs_and_loads_nothing():
    planted = (
        "<script>alert(1)</script> <img src=x> ![a](https://x.invalid/a.png) [b](javascript:alert(1)) "
        '[c](data:text/html,x) [d](/admin/logout/) [e](//x.invalid) [f](https://x.invalid/?"onclick="g "Your bank")'
    )
    html = markdown.render(f"**Bold**\n\n| a |\n|---|\n| 1 |\n\n{planted}")
    assert "<strong>Bold</strong>" in html and "<td>1</td>" in html
    assert not any(part in html for part in ("<script", "<img", '"onclick', "Your bank"))
    assert html.count("<a ") == html.count('<a href="https://x.invalid/') == 2


def test_deleting_a_conversation_leaves_its_runs_audit_and_rollback_whole(model, chat, editor, reviewer):
    lamp = Product.objects.create(name="lamp")
    attach(chat)
    rename = call("propose_changes", changes=[update(lamp, name="Brass lamp")])
    model.script(call("read_file", file_path="/notes.txt"), rename, "Done.")
    run = api.take_turn(chat, "Rename it.", actor=editor, wait=True)
    api.approve(run.changeset, actor=reviewer)
    going = api.take_turn(chat, "More.", actor=editor)
    steps, events = list(run.steps.order_by("pk").values()), list(Event.objects.order_by("pk").values())

    assert as_person(editor).delete(f"{API}conversations/{chat.pk}/").status_code == 204

    assert not any(kept.objects.exists() for kept in (Conversation, ChatMessage, Memory, WorkspaceFile))
    assert list(run.steps.order_by("pk").values()) == steps and "Lamps are brass." in results(run)[0]
    assert list(Event.objects.order_by("pk").values())[: len(events)] == events
    assert Run.objects.get(pk=going.pk).status == "stopped" and api.replay_run(run, actor=editor).faithful
    assert len(api.rollback(run.changeset, actor=reviewer).restored) == 1 and Product.objects.get().name == "lamp"


def test_200_turns_and_50_files_cost_what_10_turns_do(chat, editor, client):
    def grow(turns):
        for number in range(turns):
            run = api.take_turn(chat, f"Question {number}.", actor=editor)
            runs.finish(run, RunStatus.SUCCEEDED, output=f"Answer **{number}**.")

    def cost():
        with CaptureQueriesContext(connection) as queries:
            size = len(client.get(f"{PAGE}{chat.pk}/").content)
        return len(queries), size

    client.force_login(editor)
    grow(10)
    few_queries, few_bytes = cost()
    for number in range(50):
        attach(chat, f"file-{number}.txt", b"Words. " * 3000)
    grow(190)
    queries, size = cost()
    assert queries == few_queries and size < 1.1 * few_bytes
    first = chat.runs.order_by("pk")[1].pk
    assert "Question 0." in client.get(f"{PAGE}{chat.pk}/?before={first}").text
    assert client.get(f"{PAGE}{chat.pk}/?files").text.count("file-") >= 50


def test_a_table_run_answers_in_words(model, editor, client):
    model.script(cleaner.tidy)
    beers(editor, 2)
    chat = api.open_conversation(api.save_agent(cleaner.definition(batch=1, concurrency=1), actor=editor), actor=editor)
    for _ in range(2):
        api.take_turn(chat, "Hello", actor=editor, wait=True)
    client.force_login(editor)
    page = client.get(f"{PAGE}{chat.pk}/").text
    assert "It went through 2 records.<" in page and "no record to go through. It skipped 2 that" in page
