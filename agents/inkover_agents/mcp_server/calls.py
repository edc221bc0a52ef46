"""One call of an MCP client, as a step of its token's run."""

import math
from typing import Any
from uuid import uuid4

from django.db import transaction

from inkover_agents import conf
from inkover_agents.blueprints import Blueprint
from inkover_agents.definitions import Definition, Limits
from inkover_agents.endings import Interruption
from inkover_agents.mcp_server.tools import FINISH, START, TOOLS
from inkover_agents.models import Run, RunStatus
from inkover_agents.outside import runs as outside
from inkover_agents.runtime.calls import arguments_for, call_tool, failure, log_result
from inkover_agents.runtime.context import RunContext
from inkover_agents.runtime.journal import Journal
from inkover_agents.text import storable
from inkover_agents.tools.base import Result, Tool
from inkover_staging import changesets, garbage, tokens
from inkover_staging.documents import library
from inkover_staging.errors import Conflict, InkoverError, NotAllowed
from inkover_staging.fence import fenced
from inkover_staging.models import Token


def check_token(token: Any) -> Token:
    if token is None:
        raise NotAllowed("This token is unknown, expired or revoked.")
    if not token.for_agent:  # An agent that can read its own configuration could approve with it over REST.
        raise NotAllowed("MCP takes an agent token, which cannot decide: create_token USER --name NAME --dataset NAME.")
    return token


def call(token: Token | None, name: str, arguments: dict[str, Any]) -> Result:
    try:
        token = check_token(token)
        if (tool := TOOLS.get(name)) is None:
            return failure(f"There is no tool {name!r:.80}. There are: {', '.join(TOOLS)}.")
        with fenced(), garbage.deferred():
            run = _begin(token, arguments_for(tool, arguments)["title"]) if tool is START else _current(token)
            result = _perform(_context(token, run), tool, arguments)
            if tool is FINISH and not result.failed:
                outside.end(run, storable(str(arguments.get("summary") or "")))
        return result
    except InkoverError as error:
        return failure(error)


def _begin(token: Token, title: str) -> Run:
    with transaction.atomic():
        changesets.tick(token.organization_id)
        if last := outside.runs_of(token).first():
            outside.end(last)
        return outside.open_run(token, storable(title))


def _current(token: Token) -> Run:
    """The token's newest run, or a new one if that has ended by itself."""
    outside.admit(token)
    if (run := outside.runs_of(token).first()) and not run.changeset.closed_at:
        outside.touch(run)
        return run
    if run:
        outside.end(run)
        if run.status == RunStatus.STOPPED:
            raise Conflict(f"Your run was stopped. {run.reason} Tell the user. If they want more, call start_run.")
    with transaction.atomic():
        changesets.tick(token.organization_id)  # A client's first calls may come at once, and must share a run.
        return outside.runs_of(token).filter(changeset__closed_at=None).first() or outside.open_run(token)


def _context(token: Token, run: Run) -> RunContext:
    run.changeset.token = token
    limits = Limits(seconds=math.inf)
    definition = Definition(outside.agent_name(token), "", limits)
    blueprint = Blueprint(definition, tokens.datasets_of(token), TOOLS, frozenset(), definition.confidence)
    blueprint.collections = library.reachable(token.documents, blueprint.datasets)
    journal = Journal(run)
    journal.resumed = False  # No call is ever made again, so none is looked up.
    return RunContext(run, blueprint, conf.AgentSettings({}, {}), journal, limits)


def _perform(context: RunContext, tool: Tool, arguments: dict[str, Any]) -> Result:
    key = uuid4().hex
    made = {"id": key, "arguments": arguments}
    try:
        step = call_tool(context, tool, made, key)
    except Interruption as ending:
        step = log_result(context, tool.name, made, key, failure(ending))
    return Result(step.data["result"], failed=step.data.get("failed", False))
