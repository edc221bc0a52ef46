"""Record by record: one model call each, with structured output and examples as chat turns. Small models manage it."""

import json
from collections import Counter
from itertools import chain, islice
from typing import Any

from inkover_agents.endings import Failed
from inkover_agents.models import StepKind
from inkover_agents.runtime.context import RunContext
from inkover_agents.runtime.replies import Message
from inkover_agents.schemas import BadAnswer, Schema, closed
from inkover_agents.text import storable
from inkover_staging import effective
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset

MAX_FAILURES_IN_A_ROW = 3


def run_each(context: RunContext, stage: dict[str, Any]) -> dict[str, Any]:
    dataset = context.dataset(stage["each"])
    schema = closed({name: _schema(column) for name, column in dataset.writable.items()}, *dataset.writable)
    opening = _opening(context, stage, dataset)
    prompt = context.log(
        StepKind.PROMPT, "Read its instructions", {"messages": opening, "schema": schema}, key="prompt"
    )
    counts: Counter[str] = Counter()
    failed, in_a_row = [], 0
    records = chain.from_iterable(effective.pages(dataset, dataset.records(), context.changeset))
    for record in islice(records, stage.get("limit")):
        counts["records"] += 1
        before = record.as_json(live=True)
        question = {"role": "user", "content": _json(before)}
        try:
            given = {"after_step": prompt.pk, "key": record.key_text, "messages": [question]}
            answer, step = context.ask_for(schema, [*opening, question], key=f"record {record.key_text}", given=given)
        except BadAnswer as error:
            failed.append(record.key_text)
            if (in_a_row := in_a_row + 1) >= MAX_FAILURES_IN_A_ROW:
                raise Failed(f"{in_a_row} records in a row failed. {error}") from None
            continue
        in_a_row = 0
        if values := {name: value for name, value in answer.items() if value != before[name]}:
            outcomes = context.stage(dataset.name, [{"key": record.key_text, "values": values}], step=step)
            counts.update(outcome.status for outcome in outcomes)
            if refused := [outcome._asdict() for outcome in outcomes if outcome.status == "invalid"]:
                context.log(StepKind.FEEDBACK, "A value was refused", refused, key=f"refused {record.key_text}")
    if failed and len(failed) == counts["records"]:
        raise Failed("The model gave no usable answer for any record.")
    return {"records": 0, **counts} | ({"failed": failed} if failed else {})


def _json(value: Any) -> str:
    return storable(json.dumps(value, ensure_ascii=False))


def _schema(column: Column) -> Schema:
    if column.is_json:
        return {}
    kind = (column.codec.json_type if column.codec.native_in_json else None) or "string"
    if column.many:
        return {"type": "array", "items": {"type": kind}}
    return {"type": [kind, "null"] if column.field.null else kind}


def _opening(context: RunContext, stage: dict[str, Any], dataset: BoundDataset) -> list[Message]:
    shape = f"You are given one record. Answer with a JSON object that has the right {', '.join(dataset.writable)}."
    parts = [context.definition.instructions, stage.get("instructions", ""), context.input, shape]
    messages = [{"role": "system", "content": "\n".join(part.strip() for part in parts if part.strip())}]
    for example in stage.get("examples", ()):
        whole = example["input"] | example["output"]
        question = {name: example["input"][name] for name in dataset.columns if name in example["input"]}
        answer = {name: whole[name] for name in dataset.writable if name in whole}
        messages += [{"role": "user", "content": _json(question)}, {"role": "assistant", "content": _json(answer)}]
    return messages
