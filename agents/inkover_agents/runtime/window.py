"""What a model is given of a conversation: a summary, and the latest messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from inkover_agents.models import Memory, Step, StepKind
from inkover_agents.runtime.replies import Message, Reply
from inkover_agents.text import as_text, estimate_tokens
from inkover_staging.datasets import BoundDataset

MAX_MESSAGES = 80


class Entry(NamedTuple):
    step: int
    message: Message
    tokens: int


def message_of(kind: str, data: Any) -> Message:
    if kind == StepKind.MODEL:
        return Reply(**data["reply"]).message()
    if kind in (StepKind.PROMPT, StepKind.FEEDBACK):
        return {"role": "user", "content": data["text"]}
    return {"role": "tool", "tool_call_id": data["id"], "content": as_text(data["result"])}


@dataclass
class Window:
    entries: list[Entry] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)  # The summary, the working note and the to-do list.

    @classmethod
    def load(cls, remembered: dict[str, Any]) -> "Window":
        """Reads only the steps that are still in the window."""
        state = dict(remembered)
        steps = list(
            Step.objects.filter(pk__in=state.pop("steps", ())).order_by("pk").values_list("pk", "kind", "data")
        )
        if any(data is None for _, _, data in steps):  # Erased, and so is whatever was made of it.
            return cls(state={"readable": state.get("readable", {})})
        window = cls(state=state)
        for pk, kind, data in steps:
            window.add(pk, message_of(kind, data))
        return window

    def add(self, step: int, message: Message) -> None:
        self.entries.append(Entry(step, message, estimate_tokens(message)))

    @property
    def tokens(self) -> int:
        return sum(entry.tokens for entry in self.entries)

    def overflow(self, most_tokens: int) -> int:
        """How many of the oldest messages to summarize, so that about half the window is left."""
        left, cut = self.tokens, 0
        if len(self.entries) <= MAX_MESSAGES and left <= most_tokens:
            return 0
        for index, entry in enumerate(self.entries):
            if entry.message["role"] != "tool":  # A tool's result stays with its call.
                cut = index
                if left <= most_tokens // 2 and len(self.entries) - index <= MAX_MESSAGES // 2:
                    break
            left -= entry.tokens
        return cut

    def save(self, conversation_id: int, run_id: int) -> None:
        """Keep it for the next turn, without a last call whose results never came."""
        entries, last = self.entries, len(self.entries) - 1
        while last > 0 and entries[last].message["role"] == "tool":
            last -= 1
        if entries and len(entries[last].message.get("tool_calls", ())) > len(entries) - last - 1:
            entries = entries[:last]
        Memory.objects.filter(conversation=conversation_id, run_number__lte=run_id).update(
            run_number=run_id, state=self.state | {"steps": [entry.step for entry in entries]}
        )


def remembered(conversation_id: int | None, datasets: Mapping[str, BoundDataset]) -> dict[str, Any]:
    """What the last turn left. If a field has been hidden since, that is nothing: any of it may quote the field."""
    if conversation_id is None:
        return {}
    state = Memory.objects.filter(conversation=conversation_id).values_list("state", flat=True).first() or {}
    readable = {name: list(dataset.columns) for name, dataset in datasets.items()}
    narrowed = any(set(fields) - set(readable.get(name, ())) for name, fields in state.get("readable", {}).items())
    return ({} if narrowed else state) | {"readable": readable}
