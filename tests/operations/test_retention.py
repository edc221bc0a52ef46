from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.models import F

from inkover import api
from inkover_agents import retention
from inkover_agents.endings import Draining
from inkover_agents.models import Run, Step
from inkover_agents.runtime import calls, runner
from inkover_audit.models import Event
from inkover_staging.errors import NotAllowed
from tests.model_server import call, say
from tests.verbs import live, update


def age(days=31):
    Run.objects.update(finished_at=F("finished_at") - timedelta(days=days))


def test_a_pruned_run_rolls_back_and_still_warns_of_its_readers(model, run, lamp, owner, editor, client, capsys):
    model.script(call("propose_changes", changes=[update(lamp, name="Light")]), "Done.")
    first = run()
    api.approve(first.changeset, actor=owner)
    model.script(call("search_records"), "Read.")
    reader = run()
    age()
    recent = run()
    with pytest.raises(NotAllowed):
        api.prune_runs(days=30, actor=editor)
    call_command("prune_runs", days=30, user="owner")

    assert capsys.readouterr().out == "Removed the data of 10 steps.\n"
    assert set(Step.objects.exclude(data=None).values_list("run", flat=True)) == {recent.pk}
    logged = Event.objects.get(name="runs.pruned")
    assert (logged.actor_name, logged.data) == ("owner", {"days": 30, "steps": 10, "runs": [first.pk, reader.pk]})
    assert [found.run for found in api.preview_rollback(first.changeset, actor=owner).readers] == [reader.pk]
    assert len(api.rollback(first.changeset, actor=owner).restored) == 1 and live(lamp, "name") == "lamp"
    client.force_login(owner)
    page = client.get(f"/admin/inkover_agents/run/{first.pk}/change/?step={first.steps.earliest('number').pk}")
    assert "Removed, by retention" in page.text


def test_a_conversation_keeps_what_its_model_is_given(model, define, editor, owner):
    def turn(text):
        return api.start_run("tidy", text, actor=editor, wait=True, conversation=talk)

    talk = api.open_conversation(define(window=500), actor=editor)
    model.script(lambda request: say("Words. " * 60) if request.tools else "A summary.")
    for number in range(6):
        turn(f"Turn {number}.")
    age()
    assert api.prune_runs(days=30, actor=owner) > 0
    assert turn("Again.").status == "succeeded"
    assert "A summary." in model.requests[-1].raw and "Turn 5." in model.requests[-1].raw
    api.delete_conversation(talk, actor=editor)
    api.prune_runs(days=0, actor=owner)
    assert not Step.objects.exclude(data=None).exists() and not Run.objects.filter(pruned_at=None).exists()


def test_a_run_that_has_yet_to_resume_keeps_its_checkpoint(model, define, editor, owner, monkeypatch):
    def drain(*arguments):
        raise Draining

    model.script(call("count_records"), "Done.")
    run = api.start_run(define(), actor=editor)
    with monkeypatch.context() as patch:
        patch.setattr(calls, "call_tool", drain)
        runner.execute(run.pk)
    assert api.prune_runs(days=0, actor=owner) == 0
    runner.execute(run.pk)
    assert (Run.objects.get().output, len(model.requests)) == ("Done.", 2)


def test_the_scheduler_prunes_only_where_the_operator_asked(model, run, settings, monkeypatch):
    run(), age()
    sent = []
    monkeypatch.setattr(retention.prune_all, "delay", lambda: sent.append(retention.prune_all()))
    retention.schedule()
    settings.INKOVER_RETENTION_DAYS = 30
    assert not Step.objects.filter(data=None).exists()
    retention.schedule(), retention.schedule()
    assert len(sent) == 1 and not Step.objects.exclude(data=None).exists()
