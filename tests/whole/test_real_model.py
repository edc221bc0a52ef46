"""The main job on public data with a real model. It is opt-in:

INKOVER_TEST_DATA=… INKOVER_TEST_MODEL_URL=http://127.0.0.1:8080/v1 uv run pytest -s tests/whole/test_real_model.py
"""

import csv
import io
import os

import pytest

from inkover import api
from inkover_approvals.verify import verify
from tests import needs
from tests.workers import wait_for

RECORDS = 150
FIELDS = ["ounces", "city", "state"]
EXAMPLES = [
    (("16.0 oz. Alumi-Tek", "Salem OR", ""), ("16", "Salem", "OR")),
    (("19.2 OZ.", "Fort Worth", "TX"), ("19.2", "Fort Worth", "TX")),
    (("12.0 ounce", "Santa Fe NM", ""), ("12", "Santa Fe", "NM")),
]
AGENT = {
    "name": "tidy-beers",
    "instructions": "Ounces is a bare number. Move a state code from city to state.",
    "datasets": {"beers": {"read": FIELDS, "write": FIELDS}},
    "workflow": [
        {
            "name": "tidy",
            "each": "beers",
            "limit": RECORDS,
            "batch": 1,
            "concurrency": 1,
            "explain": False,
            "examples": [
                {"input": dict(zip(FIELDS, dirty, strict=True)), "output": dict(zip(FIELDS, clean, strict=True))}
                for dirty, clean in EXAMPLES
            ],
        }
    ],
}


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))[:RECORDS]


@pytest.fixture
def real_model(monkeypatch, settings):
    if not (url := os.environ.get("INKOVER_TEST_MODEL_URL")):
        pytest.skip("needs INKOVER_TEST_MODEL_URL, an OpenAI-compatible server with a real model")
    for name, value in {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "INKOVER_MODEL": "openai:local"}.items():
        monkeypatch.setenv(name, value)
    settings.INKOVER_MODEL = "openai:local"


def test_a_real_model_cleans_beers_and_the_rollback_returns_the_first_export(real_model, workers, editor):
    def exported():
        api.export_table("beers", out := io.StringIO(), actor=editor)
        return out.getvalue()

    api.import_table(needs.real_data("beers/dirty.csv"), name="beers", actor=editor)
    first = exported()
    api.save_agent(AGENT, actor=editor)
    workers.start()
    run = api.start_run("tidy-beers", actor=editor)
    wait_for(lambda: run.refresh_from_db() or run.status not in ("queued", "running"), timeout=3600)
    assert (run.status, exported()) == ("succeeded", first), run.reason

    api.approve(run.changeset, actor=editor)

    tables = list(zip(rows(first), rows(exported()), rows(needs.real_data("beers/clean.csv").read_text()), strict=True))
    for name in FIELDS:
        changed = [now[name] == clean[name] for dirty, now, clean in tables if now[name] != dirty[name]]
        wrong = sum(dirty[name] != clean[name] for dirty, _, clean in tables)
        print(f"{name}: precision {sum(changed)}/{len(changed)}, recall {sum(changed)}/{wrong}")
        assert sum(changed) > wrong / 2
    api.rollback(run.changeset, actor=editor)
    assert (exported(), verify().problems) == (first, [])
