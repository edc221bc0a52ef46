"""Precision and recall on the public beers data, with a real model. `pytest -s` prints them."""

import csv
import os
import random
from pathlib import Path

import pytest

from inkover import api
from inkover_agents import yaml_io
from inkover_agents.tables import progress
from tests import needs
from tests.table_runs.cleaner import FIELDS
from tests.table_runs.conftest import table

URL = os.environ.get("INKOVER_TEST_MODEL_URL")
DEFINITION = yaml_io.load_file(Path(__file__).parent / "tidy-beers.yaml")


def held_out():
    """200 dirty and clean pairs, half with the state in the city. The definition was written on other records."""
    with needs.real_data("beers/dirty.csv").open() as dirty, needs.real_data("beers/clean.csv").open() as clean:
        pairs = list(zip(csv.DictReader(dirty), csv.DictReader(clean), strict=True))
    shown = {(e["input"] | e["output"])["city"] for e in DEFINITION["workflow"][0]["examples"]}
    pairs = [pair for pair in pairs if pair[1]["city"] not in shown]
    random.Random(5).shuffle(pairs)
    chosen = [pair for moved in (True, False) for pair in [p for p in pairs if moved != bool(p[0]["state"])][:100]]
    return sorted(chosen, key=lambda pair: int(pair[0]["index"]))


def scores(run, pairs, name):
    proposed = set(run.changeset.proposals.filter(field=name).values_list("key", "value"))
    right = {(str(key), clean[name]) for key, (dirty, clean) in enumerate(pairs, 1) if dirty[name] != clean[name]}
    hits = len(proposed & right)
    return hits / max(len(proposed), 1), hits / len(right), 2 * hits / (len(proposed) + len(right))


@pytest.mark.skipif(not URL, reason="needs INKOVER_TEST_MODEL_URL, the base URL of an OpenAI-compatible server")
def test_a_real_model_tidies_beers_and_default_batching_costs_no_accuracy(transactional_db, owner, settings):
    pairs = held_out()
    table(owner, ",".join(FIELDS), [",".join(f'"{dirty[name]}"' for name in FIELDS) for dirty, _ in pairs])
    local = {"model": "openai:local", "base_url": URL, "options": {"temperature": 0}}
    settings.INKOVER_AGENTS = {"models": {"default": local}}
    f1 = {}
    for way, batch in (("default", {}), ("unbatched", {"batch": 1})):
        workflow = [DEFINITION["workflow"][0] | batch]
        run = api.start_run(
            api.save_agent(DEFINITION | {"name": way, "workflow": workflow}, actor=owner), actor=owner, wait=True
        )
        [stage] = progress.of(run)
        print(f"\n{way}: {run.status}, {stage.batch} at a time, {run.model_calls} calls, {stage.failed} failed")
        for name in FIELDS:
            precision, recall, f1[way, name] = scores(run, pairs, name)
            print(f"  {name}: precision {precision:.3f}, recall {recall:.3f}, F1 {f1[way, name]:.3f}")
    assert all(f1["default", name] >= max(0.9, f1["unbatched", name]) for name in FIELDS)
