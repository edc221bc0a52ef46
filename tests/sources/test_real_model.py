"""Accuracy for each field on the made-up contracts, with a real model. `pytest -s` prints it."""

import json
import os
from collections import Counter

import pytest

from inkover_staging.documents.evidence import verdict
from tests.sources import contracts, papers

pytestmark = pytest.mark.sources

URL = os.environ.get("INKOVER_TEST_MODEL_URL")
FIELDS = contracts.DEFINITION["workflow"][0]["fields"] | {"order": "The purchase order number"}


def is_right(value, wanted):
    return value == (str(float(wanted)) if isinstance(wanted, int) else wanted)


@pytest.mark.skipif(not URL, reason="needs INKOVER_TEST_MODEL_URL, the base URL of an OpenAI-compatible server")
def test_a_real_model_reads_contracts(transactional_db, owner, settings):
    local = {"model": "openai:local", "base_url": URL, "options": {"temperature": 0}}
    settings.INKOVER_AGENTS = {"models": {"default": local}}
    some = contracts.make()
    papers.table(owner, business_key=())
    papers.upload(owner, *some)
    rights = {"datasets": {"contracts": {"write": list(FIELDS), "create": True}}}
    run = papers.extract(owner, rights, fields=FIELDS, concurrency=1, recheck=False)  # A tiny model agrees with all.
    staged = {one.evidence["fields"]["party"]["file"]: one for one in run.changeset.proposals.all()}
    tally = {name: Counter() for name in FIELDS}
    for contract in some:
        proposal = staged.get(contract.name)
        for name, wanted in contract.values.items():
            value = proposal and json.loads(proposal.value).get(name)
            said = verdict(proposal.evidence["fields"][name]) if proposal else "absent"
            print(name, repr(wanted), repr(value), said, proposal and proposal.evidence["fields"][name].get("quote"))
            tally[name][
                "stated" if wanted else "not stated", "right" if is_right(value, wanted) else "wrong", said
            ] += 1
    print(f"\n{run.status}: {run.model_calls} calls, {run.tokens:,} tokens, {run.finished_at - run.started_at}")
    for name, counts in tally.items():
        print(f"  {name}:", "; ".join(f"{count} {', '.join(kind)}" for kind, count in sorted(counts.items())))
    assert run.status == "succeeded"
    assert all(any(kind[:2] == ("stated", "right") for kind in counts) for counts in tally.values())
