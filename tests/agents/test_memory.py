import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inkover import api
from inkover_agents.models import ChatMessage, Memory, Note, WorkspaceFile
from tests.agents.conftest import busy, results
from tests.model_server import both_providers, call, error, say
from tests.verbs import update


@pytest.fixture
def chat(define, editor):
    """Opens a conversation, and gives a function that takes a turn in it."""

    def open_chat(**parts):
        def turn(text="Go on."):
            return api.start_run("tidy", text, actor=editor, wait=True, conversation=turn.conversation)

        turn.conversation = api.open_conversation(define(**parts), actor=editor)
        return turn

    return open_chat


@both_providers
def test_a_turn_sees_the_turns_before_it_but_not_their_answer(model, chat):
    turn = chat(output={"type": "object"})
    model.script(call("final_answer", colour="red"), error(400))
    assert turn("My name is Ada.").output == {"colour": "red"}
    second = turn()
    assert (second.status, second.output) == ("failed", None) and "Ada" in model.requests[1].raw


@both_providers
def test_the_window_is_summarized_and_the_transcript_is_not(model, chat):
    turn = chat(window=1000, abilities=["working_note"])
    model.script(call("write_working_note", text="Ada likes red."), lambda r: "So far." if not r.tools else "x" * 600)
    for number in range(12):
        assert turn(f"Message {number}.").status == "succeeded"
    last = [request for request in model.requests if request.tools][-1]
    assert "So far." in last.raw and "Ada likes red." in last.raw and "Message 1." not in last.raw
    assert len(last.messages) < 14 and turn.conversation.transcript.count() == 24


def test_a_long_run_keeps_its_task_through_a_summary(model, run):
    model.script(lambda request: busy(request) + say("Words. " * 200) if request.tools else "A summary.")
    run("Count the lamps.", window=500, limits={"steps": 5})
    assert all("Count the lamps." in request.raw for request in model.requests if request.tools)


def test_a_call_without_its_result_is_left_out_of_the_next_turn(model, chat, lamp):
    turn = chat(limits={"changes": 0})
    model.script(call("count_records") + call("propose_changes", changes=[update(lamp, name="Lamp")]), "Done.")
    assert [turn().status, turn().status] == ["stopped", "succeeded"]
    assert [message["role"] for message in model.requests[1].messages] == ["system", "user", "user"]


def test_memory_does_not_outlast_the_right_to_a_field(model, chat, define, lamp):
    turn = chat()
    model.script(call("search_records"), "Done.")
    turn()
    turn()
    define(datasets={"products": {"read": ["name"]}})
    turn()
    assert ["10.00" in request.raw for request in model.requests] == [False, True, True, False]


def test_one_turn_at_a_time_and_only_by_its_owner(chat, editor, owner):
    conversation = chat().conversation
    api.start_run("tidy", actor=editor, conversation=conversation)
    for actor, message in ((editor, "still going"), (owner, "no such conversation")):
        with pytest.raises(api.InkoverError, match=message):
            api.start_run("tidy", actor=actor, conversation=conversation)


def test_abilities_come_only_on_request(model, run):
    run(tools=[])
    run(tools=[], abilities=["todos"])
    assert [request.tools for request in model.requests] == [["decline"], ["write_todos", "decline"]]


def test_a_workspace_belongs_to_its_conversation(model, chat, editor):
    mine, other = chat(abilities=["workspace"]), chat(abilities=["workspace"])
    edit = call("edit_file", file_path="/plan.md", old_string="one", new_string="two")
    model.script(call("write_file", file_path="/plan.md", content="step one"), edit, "Done.")
    first = mine()
    for turn, found in ((mine, True), (other, False)):
        looks = call("read_file", file_path="/plan.md") + call("grep", pattern="two") + call("ls", path="/")
        model.script(looks, "Done.")
        read, matches, listing = results(turn())
        assert ["step two" in str(read), "plan.md" in matches, "plan.md" in listing] == [found] * 3
    api.delete_conversation(mine.conversation, actor=editor)
    assert (WorkspaceFile.objects.count(), Memory.objects.count(), ChatMessage.objects.count()) == (0, 1, 2)
    assert api.replay_run(first, actor=editor).faithful


def test_notes_come_back_as_snippets_until_they_are_deleted(model, run, reviewer, viewer, client):
    model.script(call("remember", text="Lamps ship from Leeds.") + call("remember", text="Desks are oak."), "Done.")
    run(abilities=["notes"])
    run("Where do lamps ship from?", abilities=["notes"])
    assert "Leeds" in model.requests[-1].system and "oak" not in model.requests[-1].system
    with pytest.raises(api.InkoverError):
        api.delete_note(Note.objects.first(), actor=viewer)
    client.force_login(reviewer)
    assert "Leeds" in client.get("/admin/inkover_agents/note/").text
    chosen = {"action": "delete_notes", "_selected_action": Note.objects.get(text__contains="Leeds").pk}
    client.post("/admin/inkover_agents/note/", chosen)
    model.script(call("search_notes", query="lamps and desks"), "Done.")
    assert results(run(abilities=["notes"])) == [["Desks are oak."]]


def test_replay_needs_no_model_tool_or_write(model, define, run, lamp, viewer, capsys):
    define("helper")
    model.script(
        call("ask_specialist", specialist="helper", task="Rename."),
        call("propose_changes", changes=[update(lamp, name="Lamp")]),
        "Renamed.",
        call("exchange_rate", currency="EUR"),
        "Not JSON.",
        {"ok": True},
    )
    done = run(specialists=["helper"], tools=["propose_changes", "exchange_rate"], output={"type": "object"})
    with CaptureQueriesContext(connection) as queries:
        replay = api.replay_run(done, actor=viewer)
    assert (replay.status, replay.output, replay.faithful, len(model.requests)) == ("succeeded", {"ok": True}, True, 6)
    assert all(query["sql"].startswith("SELECT") and "shop_" not in query["sql"] for query in queries)
    call_command("replay_run", done.pk, user="viewer")
    assert "helper: Calling propose_changes" in capsys.readouterr().out


@pytest.mark.parametrize("reply", [busy, call("count_records"), call("decline", reason="No."), error(400)])
def test_replay_ends_as_the_run_did(model, run, viewer, reply):
    model.script(reply)
    done = run(limits={"steps": 5})
    replay = api.replay_run(done, actor=viewer)
    assert (replay.status, replay.reason, replay.faithful) == (done.status, done.reason, True)
