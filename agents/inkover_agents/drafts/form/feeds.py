"""What the keys of a feed stage are called in the form."""

from collections.abc import Callable
from typing import Any

from inkover_agents.drafts.form import controls, records
from inkover_agents.drafts.form.nodes import At, Node, Option
from inkover_agents.drafts.form.parts import Hint


def _fields(at: At) -> list[str]:
    """Of the feed's dataset, its key among them."""
    name = (at.stage / "feed").get(str, "")
    keys = at.catalog.datasets[name].shape.key_columns if name in at.catalog.datasets else []
    return list(dict.fromkeys([*(key.name for key in keys if key.name.isprintable()), *records.fields_of(at, name)[0]]))


def _relations(at: At) -> list[str]:
    columns = records.fields_of(at, (at.stage / "feed").value)[0]
    return [name for name, column in columns.items() if column.related]


def _pairs(label: str, help: str, each: str, fields: Callable[[At], list[str]]) -> Hint:
    def draw(at: At) -> Node:
        def row(field: At) -> list[Node]:
            return [controls.text(field, each.format(field.key), keep=True)]

        return controls.by_name(at, label, help, "Add a field", fields(at), row, "")

    return Hint("", draw=draw)


def _among(label: str, default: str, **labels: Any) -> Hint:
    return Hint(label, default=default, options=lambda at: [Option(*pair) for pair in labels.items()])


FIRST = ["feed", "source", "match", "columns", "create"]
HINTS = {
    "feed": Hint("Dataset", options=records.own_datasets),
    "source": Hint(
        "Source",
        "The name of a file that you upload on the agent's page, or an address or path that the operator allows.",
    ),
    "match": Hint("A row's record is the one with the same", options=_fields),
    "columns": _pairs(
        "Columns", "Without any, a field is filled from the column with its name.", "{} comes from the column", _fields
    ),
    "related": _pairs(
        "Related records", "They go by their names, unless you say otherwise.", "{} is named by its field", _relations
    ),
    "create": Hint("Propose a new record for a row that matches none"),
    "blank": _among("An empty cell", "As usual", keep="Keeps the value", clear="Empties the field"),
    "decimal": _among("Decimal mark", "Found in the file", **{".": "Point: 1.5", ",": "Comma: 1,5"}),
    "dates": _among("Dates", "Found in the file", dmy="Day first", mdy="Month first", ymd="Year first"),
    **{
        key: Hint(key.replace("_", " ").capitalize(), default="Found in the file")
        for key in ("sheet", "header_line", "delimiter", "encoding")
    },
}
