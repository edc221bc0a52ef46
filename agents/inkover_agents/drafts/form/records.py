"""Controls that name a dataset's fields: an agent's rights, and a table stage's filters, examples and choices."""

from typing import Any

from inkover_agents.drafts import words
from inkover_agents.drafts.form import controls
from inkover_agents.drafts.form.nodes import At, Box, Control, Node, Option
from inkover_agents.drafts.paths import MISSING
from inkover_staging.columns import Column

# A new example starts with at most so many of the fields that are only read.
EXAMPLE_FIELDS = 3


def datasets(root: At) -> list[Node]:
    if not (at := root.below("datasets", optional=True)).holds(dict):
        return [controls.anything(at, "Datasets")]
    cards = [_rights(at / name) for name in at.get(dict, {})]
    rest = [name for name in at.catalog.datasets if name not in at.get(dict, {})]
    return [*cards, controls.adder(at, "Add a dataset", rest, lambda name: (at / name).set({}))] if rest else cards


def _rights(at: At) -> Node:
    if not at.holds(dict, type(None)):
        return controls.anything(at, at.key)
    dataset = at.catalog.datasets.get(at.key)
    columns, allowed = (list(dataset.columns), dataset.registration) if dataset else ([], None)
    columns = [
        name for name in columns if name in (at / "read").get(list, []) or name not in (at / "write").get(list, [])
    ]
    nodes = [
        controls.checks(at / "write", "It may propose changes to", allowed.writable if allowed else ()),
        controls.all_or_some(at / "read", "It may also read", "Every field", columns, []),
    ]
    verbs = [v for v in ("create", "delete") if getattr(allowed, f"allow_{v}", False) or (at / v).value is not MISSING]
    if whole := [controls.check(at / verb, f"{verb.capitalize()} records") for verb in verbs]:
        nodes.append(Box("group", at, "It may also propose to", whole))
    nodes += controls.others(at, ("read", "write", "create", "delete"))
    return Box("card", at, at.key, nodes, buttons=[controls.remover(at, at.key)])


def own_datasets(at: At) -> list[str]:
    return list((at.root / "datasets").get(dict, {}))


def fields_of(at: At, name: Any, *, stage: At | None = None) -> tuple[dict[str, Column], list[str]]:
    """The fields that the agent may read in this dataset, and those that it may write. A stage may narrow both."""
    if not isinstance(name, str) or (dataset := at.catalog.datasets.get(name)) is None:
        return {}, []
    rights, columns = at.root / "datasets" / name, dataset.columns
    written = [field for field in dataset.registration.writable if field in (rights / "write").get(list, [])]
    read = [*(rights / "read").get(list, columns), *written]
    if stage:
        written = [field for field in written if field in (stage / "write").get(list, written)]
        read = [field for field in read if field in (stage / "read").get(list, read) or field in written]
    return {field: column for field, column in columns.items() if field in read}, written


def filters(at: At, columns: dict[str, Column], written: list[str], label: str = "Which records") -> Node:
    if not at.holds(list):
        return controls.anything(at, label)
    add = controls.button(
        at, "Add a filter", "add", lambda: at.append({"field": next(iter(written or columns), ""), "op": "empty"})
    )
    rows = [_filter(item, columns) for item in at.items()]
    return Box("group", at, label, [*rows, add], "Those for which all of this holds:" if rows else "All of them.")


def _filter(at: At, columns: dict[str, Column]) -> Node:
    if not at.holds(dict) or not (at / "op").holds(str):
        return controls.anything(at, "Filter")
    op, value = (at / "op").get(str, "eq"), at / "value"

    def change(new: str) -> None:
        (at / "op").set(new)
        if new.endswith("empty"):
            value.set(MISSING)
        elif value.value is MISSING or (new == "in") != isinstance(value.value, list):
            kept = [item for item in value.get(list, [value.value]) if item is not MISSING and item != ""]
            value.set(kept if new == "in" else next(iter(kept), ""))

    operators = [Option(*pair) for pair in words.OPERATORS.items()]
    nodes = [controls.select(at / "field", "Field", columns), controls.choice(at / "op", "Test", op, operators, change)]
    if value.value is not MISSING or not op.endswith("empty"):
        many = op == "in"
        nodes.append(
            controls.lines(value, "Values, one on each line", keep=True) if many else _cell(value, "Value", None)
        )
    nodes += controls.others(at, ("field", "op", "value"))
    return Box("row", at, "", nodes, buttons=[controls.remover(at, "this filter")])


def _cell(at: At, label: str, column: Column | None, *, keep: bool = True, **more: Any) -> Node:
    """A record's value, as the model would be shown it."""
    if not at.holds(str, int, float):
        return controls.anything(at, label)
    kind = column.codec.json_type if column and not column.many and column.codec.native_in_json else None

    def read(given: str) -> Any:
        if not given:
            blank = None if column and not column.is_text and column.field.null else ""
            return blank if keep else MISSING
        if kind == "boolean":
            return {"true": True, "yes": True, "false": False, "no": False}.get(given.lower(), given)
        return controls.as_number(given) if kind in ("integer", "number") or type(at.value) in (int, float) else given

    return controls.typed(at, label, "" if at.value is MISSING else str(at.value), read, **more)


def examples(at: At, columns: dict[str, Column], written: list[str], lookups: list[str]) -> Node:
    if not at.holds(list):
        return controls.anything(at, "Examples")
    first = [
        name
        for name, column in columns.items()
        if name not in written and column.is_text and not column.field.primary_key
    ][:EXAMPLE_FIELDS]
    blank = {"input": {name: "" for name in columns if name in first or name in written}, "output": {}}
    add = controls.button(at, "Add an example", "add", lambda: at.append(blank))
    cards = [_example(item, columns, written, lookups) for item in at.items()]
    if not cards:
        return Box("group", at, "Examples", [add], "Two or three help any model. A small one needs them.")
    return Box("fold", at, "Examples", [*cards, add], str(len(cards)), role="main", opened=at.value[-1] == blank)


def _example(at: At, columns: dict[str, Column], written: list[str], lookups: list[str]) -> Node:
    given, right, label = at / "input", at / "output", f"Example {at.key + 1}"
    if not (at.holds(dict) and given.holds(dict) and right.holds(dict)):
        return controls.anything(at, label)
    present, answers = given.get(dict, {}), right.get(dict, {})
    inputs = [_cell(given / name, name, columns.get(name)) for name in present]
    outputs = [
        _cell(
            right / name, name, columns.get(name), keep=False, placeholder="empty" if name in answers else "unchanged"
        )
        for name in dict.fromkeys([*written, *answers])
    ]

    def show(names: list[str]) -> None:
        given.set({name: present.get(name, "") for name in dict.fromkeys([*present, *names]) if name in names})

    def empty(names: list[str]) -> None:
        right.set({name: value for name, value in answers.items() if value != ""} | dict.fromkeys(names, ""))

    offered, emptied = controls.listed([*columns, *lookups], *present), controls.listed(written, *answers)
    more: list[Node] = [
        Control(
            given,
            "checks",
            "Fields that it shows",
            [o.value for o in offered if o.value in present],
            show,
            options=offered,
        ),
        Control(
            right,
            "checks",
            "Fields that it makes empty",
            [o.value for o in emptied if answers.get(o.value) == ""],
            empty,
            options=emptied,
        ),
        controls.text(at / "reason", "Reason"),
        controls.number(at / "confidence", "Confidence", placeholder="0.9"),
        controls.text(at / "quote", "Quote"),
        *controls.others(at, ("input", "output", "reason", "confidence", "quote")),
    ]
    sides = Box(
        "sides", at, "", [Box("group", given, "Given", inputs), Box("group", right, "The right answer", outputs)]
    )
    return Box("card", at, label, [sides, Box("fold", at, "More", more)], buttons=[controls.remover(at, label.lower())])


def choices(at: At, written: list[str]) -> Node:
    def row(field: At) -> list[Node]:
        return [controls.lines(field, f"{field.key} is one of", keep=True, help="One on each line.")]

    return controls.by_name(at, "", "", "Limit a field to a list", written, row, [])
