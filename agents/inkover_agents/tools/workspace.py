"""The private file workspace: deepagents' file tools, over rows in the database. No path reaches a disk."""

from collections.abc import Iterable
from functools import cache
from types import SimpleNamespace
from typing import Any

from deepagents.backends import StoreBackend
from deepagents.middleware.filesystem import FilesystemMiddleware
from django.utils import timezone
from langgraph.store.base import BaseStore, GetOp, Item, PutOp, SearchItem, SearchOp

from inkover_agents.models import Run, WorkspaceFile
from inkover_agents.text import storable
from inkover_agents.tools.abilities import FILE_TOOLS
from inkover_agents.tools.base import Call, Result, Tool
from inkover_staging.errors import InvalidInput

MAX_PATH_LENGTH = 500


class Files(BaseStore):
    def __init__(self, run: Run) -> None:
        self.owner: dict[str, Any] = (
            {"conversation_id": run.conversation_id} if run.conversation_id else {"run_id": run.pk}
        )
        self.rows = WorkspaceFile.objects.filter(**self.owner)

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        raise NotImplementedError("Tools run in the run's own thread.")

    def _do(self, op: GetOp | PutOp | SearchOp) -> Any:
        now = timezone.now()
        if isinstance(op, SearchOp):
            rows = self.rows.order_by("path")[op.offset : op.offset + op.limit]
            return [SearchItem(op.namespace_prefix, row.path, row.data, now, now) for row in rows]
        if len(op.key) > MAX_PATH_LENGTH or storable(op.key) != op.key:
            raise InvalidInput(f"A path is plain text of at most {MAX_PATH_LENGTH} characters.")
        if isinstance(op, GetOp):
            row = self.rows.filter(path=op.key).first()
            return row and Item(value=row.data, key=row.path, namespace=op.namespace, created_at=now, updated_at=now)
        if op.value is None:
            self.rows.filter(path=op.key).delete()
            return None
        size, others = len(op.value["content"]), self.rows.exclude(path=op.key).count()
        if size > WorkspaceFile.MAX_CHARACTERS or others >= WorkspaceFile.MOST:
            raise InvalidInput(WorkspaceFile.FULL)
        WorkspaceFile.objects.update_or_create(**self.owner, path=op.key, defaults={"data": op.value, "size": size})
        return None


def _deepagents_tools(run: Run | None) -> dict[str, Any]:
    backend = StoreBackend(namespace=lambda runtime: ("files",), store=Files(run) if run else None)
    names: Any = list(FILE_TOOLS)
    return {tool.name: tool for tool in FilesystemMiddleware(backend=backend, tools=names).tools}


def _tool(given: Any) -> Tool:
    def run(call: Call) -> Result:
        runtime = SimpleNamespace(tool_call_id=str(call.step))
        message = _deepagents_tools(call.context.run)[given.name].func(runtime=runtime, **call.arguments)
        return Result(str(message.text), failed=message.status == "error")

    schema = given.tool_call_schema.model_json_schema()
    parameters = {name: part for name, part in schema.items() if name not in ("title", "description")}
    return Tool(
        given.name, given.description, parameters | {"additionalProperties": False}, run, "ability", atomic=True
    )


@cache
def tools() -> list[Tool]:
    return [_tool(given) for given in _deepagents_tools(None).values()]
