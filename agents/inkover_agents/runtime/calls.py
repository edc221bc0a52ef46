"""One tool call: checked, fenced and logged. Whatever goes wrong becomes a result that the model can act on."""

import json
import logging
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import InterfaceError, OperationalError, transaction

from inkover_agents import schemas
from inkover_agents.endings import Stopped
from inkover_agents.models import Step, StepKind
from inkover_agents.runtime.context import RunContext, contained
from inkover_agents.text import as_text
from inkover_agents.tools.base import Call, Result, Tool
from inkover_staging import access, sql
from inkover_staging.errors import InkoverError
from inkover_staging.fence import fenced
from inkover_staging.models import Role

MAX_RESULT_CHARACTERS = 60_000

logger = logging.getLogger(__name__)


def failure(message: Any) -> Result:
    return Result({"error": str(message)}, failed=True)


def arguments_for(tool: Tool, given: Any) -> dict[str, Any]:
    """Raises BadAnswer."""
    if not isinstance(given, dict):
        raise schemas.BadAnswer("The arguments are not one complete JSON object.")
    schema = tool.accepts or tool.parameters
    if tool.source in ("dataset", "ability"):  # Models spell "left out" as null.
        given = {name: value for name, value in given.items() if value is not None}
    return schemas.conform(given, schema)


def call_tool(context: RunContext, tool: Tool, call: dict[str, Any], key: str) -> Step:
    """The step that holds its result."""
    try:
        access.require(context.actor, context.run.organization_id, Role.EDITOR)
    except InkoverError:
        raise Stopped(f"{context.run.actor_name}, who started it, may no longer run agents here.") from None
    started = context.log(
        StepKind.TOOL_CALL, f"Calling {tool.name}", {"tool": tool.name, "arguments": call["arguments"]}, key=key
    )
    try:
        with transaction.atomic() if tool.atomic else contained():
            with fenced(read_only=not tool.atomic):
                returned = tool.run(Call(context, arguments_for(tool, call["arguments"]), started.pk))
            outside: dict[str, Any] = {"outside": True} if tool.source in ("host", "mcp") and not tool.writes else {}
            return log_result(context, tool.name, call, key, returned, **outside)
    except InkoverError as error:
        result = failure(error)
    except Exception as error:
        ours = isinstance(error, OperationalError | InterfaceError) and (tool.source != "host" or tool.writes)
        if ours or sql.is_outage(error):
            raise
        # Its message is the host's own, and may hold a hidden value or a key.
        logger.exception("The tool %s failed in run %s.", tool.name, context.run.pk)
        result = failure(f"The tool failed with {type(error).__name__}.")
    return log_result(context, tool.name, call, key, result)


def log_result(
    context: RunContext,
    name: str,
    call: dict[str, Any],
    key: str,
    returned: Any,
    kind: StepKind = StepKind.TOOL_RESULT,
    **more: Any,
) -> Step:
    result = returned if isinstance(returned, Result) else Result(returned)
    content = json.loads(json.dumps(result.content, cls=DjangoJSONEncoder))
    if len(text := as_text(content)) > MAX_RESULT_CHARACTERS:
        content = f"{text[:MAX_RESULT_CHARACTERS]}… (cut short: the whole has {len(text):,} characters)"
    data = {"id": call["id"], "result": content, **more} | ({"failed": True} if result.failed else {})
    todos = {"todos": result.state["todos"]} if result.state and "todos" in result.state else None
    label = f"{name} {'failed' if result.failed else 'finished'}"
    data |= {"state": result.state} if result.state else {}
    data |= {"answer": result.answer} if result.answer else {}
    return context.log(kind, label, data, key=f"{key}.result", progress=todos)
