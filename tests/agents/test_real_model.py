"""Opt-in: a real model that makes tool calls, such as SmolLM2-1.7B on llama.cpp."""

import os

import pytest

from tests.verbs import live

URL = os.environ.get("INKOVER_TEST_TOOL_MODEL_URL")


@pytest.mark.skipif(not URL, reason="needs INKOVER_TEST_TOOL_MODEL_URL, the base URL of an OpenAI-compatible server")
def test_a_real_models_tool_call_stages_a_proposal(run, lamp, settings):
    local = {"model": "openai:local", "base_url": URL, "max_output_tokens": 200, "options": {"temperature": 0}}
    settings.INKOVER_AGENTS = {"models": {"default": local}}
    done = run(
        f'Propose this change: key {lamp.pk}, values {{"name": "Desk lamp"}}.',
        instructions="You change products by calling propose_changes.",
        datasets={"products": {"read": [], "write": ["name"]}},
        tools=["propose_changes"],
        limits={"steps": 3},
    )
    print(done.status, done.reason, *(step.data for step in done.steps.exclude(kind="prompt")), sep="\n")
    assert list(done.changeset.proposals.values_list("field", "value", "status")) == [("name", "Desk lamp", "pending")]
    assert live(lamp, "name") == "lamp"
