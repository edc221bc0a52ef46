import json
import logging

from inkover import logs
from inkover_agents.logs import RunFilter
from tests.model_server import KEY, call


def test_each_line_of_a_run_is_json_with_its_id(model, run, lamp, caplog):
    caplog.handler.addFilter(RunFilter())
    caplog.handler.setFormatter(logs.Json("the-secret-key"))
    model.script(call("misbehave", how="raise"), "Done.")
    with caplog.at_level(logging.INFO):
        done = run(tools=["misbehave"])
    lines = [json.loads(line) for line in caplog.text.splitlines()]
    assert [(line["run"], line["level"]) for line in lines] == [(done.pk, level) for level in ("INFO", "ERROR", "INFO")]
    assert "ValueError" in lines[1]["error"] and model.url not in caplog.text


def test_secrets_are_hidden_in_messages_and_tracebacks(monkeypatch):
    monkeypatch.setenv("CAREFUL_KEY", "from-the-environment")
    said = f"redis://:pass%40word@cache/0 the-secret-key from-the-environment Bearer abcdefgh1 {KEY} ink_{'a' * 43}"
    error = ValueError(said)
    record = logging.LogRecord("tool", logging.ERROR, "", 1, "Got %s", (said,), (ValueError, error, None))
    hidden = "redis://[hidden]@cache/0 [hidden] [hidden] Bearer [hidden] [hidden] [hidden]"
    assert logs.Text("the-secret-key").format(record).endswith(f"ERROR tool: Got {hidden}\nValueError: {hidden}")
