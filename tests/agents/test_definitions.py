import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from inkover import api
from inkover_agents import conf
from inkover_agents.models import Agent, Run
from inkover_agents.runtime import runner
from inkover_audit.models import Event
from tests.model_server import KEY, call
from tests.workers import ROOT


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"instructions": None}, "'instructions' is a required"),
        ({"name": "a/b"}, "name: 'a/b' will not do"),
        ({"limit": {}}, "Did you mean 'limits'"),
        ({"limits": {"steps": 0}}, "limits.steps"),
        ({"limits": {"cost": float("nan")}}, "limits.cost"),
        ({"datasets": {"produce": {}}}, "no dataset 'produce'"),
        ({"datasets": {"products": {"write": ["cost"]}}}, "no writable field 'cost'"),
        ({"tools": ["nope"]}, "no tool 'nope'"),
        ({"tools": ["their_tool"]}, "'their_tool' belongs to another organization"),
        ({"tools": ["fetch_page"]}, r"the dataset products.*send data out.*fetch_page"),
        ({"specialists": ["nobody"]}, "no agent 'nobody'"),
        ({"specialists": ["tidy"]}, "cycle: tidy → tidy"),
        ({"output": {"type": "thing"}}, "output.type"),
        ({"output": {"$ref": "other.json"}}, "does not point into"),
    ],
)
def test_a_wrong_definition_is_named_and_not_saved(define, parts, message):
    with pytest.raises(api.InkoverError, match=message):
        define(**parts)
    assert not Agent.objects.exists()


def test_two_of_the_three_makings_of_a_leak_are_allowed(define):
    define(tools=["fetch_page"], datasets={})
    assert define(tools=["exchange_rate", "send_mail"]).version.number == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name: [a", "not valid YAML, line 1"),
        (b"name: a\nname: b", "given twice"),
        (b"", "is a mapping"),
        (b"name: caf\xe9", "UTF-8"),
        (b"[" * 5000, "nested too deeply"),
        (b"name: &a [*a]", "nested 40 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named(editor, tmp_path, content, message):
    (tmp_path / "agent.yaml").write_bytes(content)
    with pytest.raises(CommandError, match=message):
        call_command("load_agent", tmp_path / "agent.yaml", user="editor")


def test_a_cycle_through_a_later_edit_is_refused(define):
    define("first")
    define("second", specialists=["first"])
    with pytest.raises(api.InkoverError, match="first → second → first"):
        define("first", specialists=["second"])


def test_only_a_change_makes_a_version(define, reviewer):
    assert [define(purpose=purpose).version.number for purpose in "aab"] == [1, 1, 2]
    assert Event.objects.filter(name="agent.saved", actor_name="editor").count() == 2
    with pytest.raises(api.InkoverError, match="role editor"):
        api.save_agent({"name": "mine", "instructions": "Go."}, actor=reviewer)


def test_a_run_pins_its_definition_and_its_specialists(model, define, editor):
    define("helper")
    run = api.start_run(define(specialists=["helper"]), actor=editor)
    define("helper", instructions="Edited.")
    define(instructions="Edited.")
    model.script(call("ask_specialist", specialist="helper", task="Help."), "Done.")
    runner.execute(run.pk)
    assert [request.system[:7] for request in model.requests] == ["Be tidy", "Be help", "Be tidy"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [("", "Set INKOVER_MODEL"), ("gpt-4o", "openai:NAME"), ("acme:big", "INKOVER_MODEL.* is 'acme:big'")],
)
def test_a_wrong_model_setting_is_named(model, run, settings, monkeypatch, setting, message):
    settings.INKOVER_MODEL = setting
    monkeypatch.setenv("INKOVER_MODEL", setting)
    with pytest.raises(api.InkoverError, match=message):
        run()
    assert not Run.objects.exists()


def test_connections_come_from_a_file_and_keep_their_keys_apart(model, run, settings, monkeypatch, tmp_path):
    settings.INKOVER_HOME = tmp_path
    monkeypatch.setenv("OWN_KEY", "own-key")
    (tmp_path / conf.FILE).write_text(
        f"models:\n  own: {{model: 'openai:a', base_url: '{model.url}/v1', api_key: '${{OWN_KEY}}'}}\n"
        f"  keyless: {{model: 'openai:b', base_url: '{model.url}/v1'}}\n"
        f"  theirs: {{model: 'openai:c', base_url: '{model.url}/v1', organizations: [elsewhere]}}\n"
    )
    assert {run(model=name).status for name in ("own", "keyless", "default")} == {"succeeded"}
    assert [request.headers["authorization"][7:] for request in model.requests] == ["own-key", "none", KEY]
    with pytest.raises(api.InkoverError, match="no model connection 'theirs'"):
        run(model="theirs")


def test_a_wrong_setting_is_named_without_its_value(settings):
    settings.INKOVER_AGENTS = {"models": {"own": {"model": "openai:a", "api_key": ["the-key"]}}}
    with pytest.raises(api.InkoverError, match=r"models\.own\.api_key: This is not of type 'string'"):
        conf.current()


def test_web_processes_and_commands_do_not_import_langchain():
    code = """
import sys, django
django.setup()
from django.core import management
import inkover.api, inkover.asgi, inkover.celery, inkover.urls, inkover_agents.runtime.runner
from inkover_agents.tools import host
for name, app in management.get_commands().items():
    management.load_command_class(app, name)
host.registered()["open_ticket"].tool
print([name for name in sys.modules if name.startswith(("langchain", "langgraph", "deepagents", "openai", "fastmcp"))])
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True).stdout == "[]\n"
