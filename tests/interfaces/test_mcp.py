import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx2
import pytest
from asgiref.sync import sync_to_async
from django.db import connection, connections
from django.utils import timezone
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from inkover import api
from inkover_agents import leases
from inkover_agents.models import Run, Step
from inkover_agents.outside import runs as outside
from inkover_staging.models import Proposal, Token
from tests.interfaces.conftest import HIDDEN, as_agent, refusal
from tests.verbs import live, raw_update, update
from tests.workers import ROOT


@asynccontextmanager
async def over_http(url, token, **options):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http:  # noqa: SIM117
        async with Client(streamable_http_client(f"{url}/api/v1/mcp", http_client=http), **options) as client:
            yield client


def over_stdio(token):
    given = json.dumps({"database": connection.settings_dict["NAME"], "settings": {}})
    env = {"DJANGO_SETTINGS_MODULE": "tests.settings", "INKOVER_TEST_WORKER": given, "INKOVER_TOKEN": token}
    arguments = ["-m", "django", "mcp_server"]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=os.environ | env, cwd=ROOT))


@pytest.mark.parametrize("transport", ["http", "http with a handshake", "stdio"])
def test_the_official_client_stages_what_a_person_approves_and_rolls_back(
    live_server, agent, reviewer, editor, lamp, transport
):
    options = {"mode": "legacy"} if "handshake" in transport else {}
    connected = over_stdio(agent.token) if transport == "stdio" else over_http(live_server.url, agent.token, **options)

    def review():
        run = Run.objects.get()
        assert (run.status, run.output, live(lamp, "price")) == ("succeeded", "Cheaper.", 10)
        assert run.steps.filter(kind="tool_call").count() == 4
        api.reject(run.changeset.proposals.filter(field="name"), reason="Too terse", actor=reviewer)
        api.approve(run.changeset, actor=reviewer)
        assert live(lamp, "price") == 9
        assert (len(api.rollback(run.changeset, actor=reviewer).restored), live(lamp, "price")) == (1, 10)

    async def work():
        async with connected as client:

            async def call(name, **arguments):
                return (await client.call_tool(name, arguments)).structured_content

            assert not {tool.name for tool in (await client.list_tools()).tools} & {"approve", "rollback"}
            datasets, found = await asyncio.gather(call("list_datasets"), call("search_records", query="lamp"))
            assert (datasets["datasets"][0]["name"], HIDDEN in str(found)) == ("products", False)
            change = {"key": found["records"][0]["key"], "values": {"price": "9.00", "name": "L"}}
            assert (await call("propose_changes", changes=[change]))["counts"] == {"pending": 2}
            await call("finish_run", summary="Cheaper.")
            await sync_to_async(review)()
            outcomes = (await call("list_outcomes"))["outcomes"]
            told = {(outcome["status"], outcome.get("reviewers_reason")) for outcome in outcomes}
            assert told == {("rolled_back", None), ("rejected", "Too terse")}
            await sync_to_async(lambda: api.revoke_token(Token.objects.get(), actor=editor))()
            if transport == "stdio":
                assert "revoked" in (await call("list_datasets"))["error"]
        await sync_to_async(connections.close_all)()

    asyncio.run(work())


def test_a_personal_token_is_refused(script):
    assert refusal(script.exchange("tools/list")) == (403, "permission_denied")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("approve", {}, "no tool 'approve'"),
        ("start_run", {}, "'title' is a required"),
        ("get_record", {"key": 0}, "no record"),
        ("search_records", {"dataset": "tags"}, "no dataset 'tags'"),
        ("distinct_values", {"field": "cost"}, "no field 'cost'"),
        ("propose_changes", {"changes": [7]}, "Each change is an object"),
        ("list_outcomes", {"status": "nice"}, "is not one of"),
    ],
)
def test_a_wrong_call_gets_its_cause(agent, name, arguments, cause):
    assert cause in agent.tool(name, **arguments)["error"]


def test_a_quote_is_verified_only_against_what_the_run_read(agent, lamp):
    agent.tool("get_record", key=lamp.pk)
    forged = update(lamp, price=1) | {"evidence": {"quote": "On sale", "verified": True}}
    agent.tool("propose_changes", changes=[update(lamp, name="Light") | {"quote": "Lamp"}, forged])

    assert [proposal.evidence["verified"] for proposal in Proposal.objects.order_by("pk")] == [True, False]


def test_past_the_limit_nothing_is_staged_and_the_step_says_so(editor, lamp):
    reply = as_agent(editor, limit=1).tool("propose_changes", changes=[update(lamp, name="Light", price=1)])

    assert ("limit of 1 changes" in reply["error"], Proposal.objects.count()) == (True, 0)
    assert Step.objects.last().label == "propose_changes failed"


@pytest.mark.parametrize("how", ["stop", "rollback"])
def test_a_stopped_run_does_not_go_on_by_itself(agent, reviewer, lamp, how):
    agent.tool("start_run", title="Prices")
    run = Run.objects.get()
    api.stop_run(run, actor=reviewer) if how == "stop" else api.rollback(run.changeset, actor=reviewer)

    assert "was stopped" in agent.tool("propose_changes", changes=[update(lamp, price=1)])["error"]
    assert agent.tool("start_run", title="Again")["run"] != run.pk
    assert agent.tool("propose_changes", changes=[update(lamp, price=1)])["counts"] == {"pending": 1}


def test_what_was_read_before_a_long_pause_still_counts(agent, reviewer, lamp):
    agent.tool("get_record", key=lamp.pk)
    Run.objects.update(leased_at=timezone.now() - timedelta(hours=2))
    leases.sweep(15), outside.sweep()
    assert Run.objects.get().status == "succeeded"
    raw_update(lamp, name="Changed")
    agent.tool("propose_changes", changes=[update(lamp, name="Light")])

    assert len(api.approve(Proposal.objects.all(), actor=reviewer).stale) == 1


def test_erasing_a_record_reaches_the_outcomes_that_were_listed(agent, admin_user, lamp):
    agent.tool("propose_changes", changes=[update(lamp, name="A private name")])
    agent.tool("finish_run")
    assert agent.tool("list_outcomes")["outcomes"][0]["value"] == "A private name"
    api.erase("products", lamp.pk, actor=admin_user)

    assert "A private name" not in str(list(Step.objects.values()))
