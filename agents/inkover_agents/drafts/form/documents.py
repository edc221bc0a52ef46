"""Which documents an agent reads, and what a stage takes from them."""

from inkover_agents.drafts.form import controls, records
from inkover_agents.drafts.form.nodes import At, Node
from inkover_agents.drafts.form.parts import Hint


def collections(at: At) -> list[str]:
    return at.catalog.collections_for(records.own_datasets(at))


def reading(root: At) -> list[Node]:
    said = "It can search and read them. A stage that extracts from one needs no tick here."
    return [
        controls.checks(root / "documents", "Collections", collections(root), help=said),
        controls.check(root / "on_upload", "Start a run whenever documents are uploaded to its collections"),
    ]


def _fields(at: At) -> Node:
    name = (at.stage / "extract").get(str, "")
    shape = at.catalog.datasets[name].shape if name in at.catalog.datasets else None
    keys = [key.name for key in shape.key_columns] if shape and not shape.numbered else []
    names = list(dict.fromkeys([*keys, *records.fields_of(at, name)[1]]))
    return controls.by_name(at, "What to take from each document", "", "Add a field", names, _wanted, "")


def _wanted(at: At) -> list[Node]:
    """It is a text, unless it has words to search by too."""
    hint = "Such as: the total price, without tax"
    if isinstance(at.value, dict):
        ask = controls.text(at / "ask", at.key, keep=True, placeholder=hint)
        return [ask, controls.text(at / "search", "Words to search by"), *controls.others(at, ("ask", "search"))]
    ask = at.value
    search = controls.typed(
        at, "Words to search by", "", lambda words: {"ask": ask, "search": words}, role="search", style="settled"
    )
    return [controls.text(at, at.key, keep=True, placeholder=hint), search]


FIRST = ["from", "extract", "fields"]
HINTS = {
    "from": Hint("Collection", "The Documents page makes one when you upload to it.", options=collections),
    "extract": Hint("Dataset", options=records.own_datasets),
    "fields": Hint("", draw=_fields),
    "looks": Hint("Most calls to find a field", default=10),
    "recheck": Hint("Check each value with one more call", default=True),
}
