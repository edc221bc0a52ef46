"""Taking the form's edits into a draft."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from inkover_agents import yaml_io
from inkover_agents.drafts import merging, verbs
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.drafts.form import layout
from inkover_agents.drafts.form.nodes import Control, Node, walk
from inkover_agents.drafts.paths import MISSING, Document
from inkover_agents.drafts.problems import problems_of
from inkover_agents.models import Draft
from inkover_agents.schemas import closed, fault
from inkover_audit.log import Actor
from inkover_staging.errors import InvalidInput

# `was` is what the control showed before. A button has no value.
_EDITS = {"type": "array", "maxItems": 100, "items": closed({"id": {"type": "string"}, "value": {}, "was": {}}, "id")}
OVERTAKEN = "This was changed elsewhere while you were at it, so your change was not taken."


@dataclass
class Edited:
    draft: Draft
    behind: bool = False  # The form had missed a change, such as one by the Builder.
    refused: dict[str, str] = field(default_factory=dict)  # Why, by the id of the control.
    theirs: dict[str, str] = field(default_factory=dict)  # What each text that overtook an edit now says.


def _draw(draft: Draft, document: Document, catalog: Catalog) -> list[Node]:
    return layout.draw(document, catalog, name=draft.agent.name if draft.agent else None)


def form_of(draft: Draft, refused: dict[str, str] | None = None, *, insist: bool = False) -> list[Node]:
    """With its problems in place. Only with `insist` do those include what has yet to be filled in."""
    catalog, document = Catalog(draft.organization), deepcopy(draft.document)
    nodes = _draw(draft, document, catalog)
    layout.place_problems(nodes, document, [one for one in problems_of(draft, catalog) if insist or not one.unfilled])
    for node in walk(nodes):
        node.errors += [refused[node.id]] if refused and node.id in refused else []
    return nodes


def _caught_up(control: Control, edit: dict[str, Any]) -> Any:
    """The value of an edit that was made on an older form. MISSING if it would undo a later change."""
    was, value = edit.get("was"), edit.get("value", "")
    if control.widget != "button" and control.value in (was, value):
        return value
    # Further down, a control may by now stand for another item.
    if control.at.path in (("instructions",), ("purpose",)):
        return merging.combine(control.at.path, was, value, control.value)
    return MISSING


def edit_draft(draft: Draft | int, edits: Any, *, actor: Actor, revision: int | None) -> Edited:
    """If the draft has gone on since `revision`, an edit is taken only where it undoes nothing of that."""
    if message := fault(edits, _EDITS):
        raise InvalidInput(f"These are no edits. {message}")
    with verbs.held(draft, actor) as draft:
        result, catalog = Edited(draft, revision != draft.revision), Catalog(draft.organization)
        for edit in edits:
            document = deepcopy(draft.document)
            nodes = walk(_draw(draft, document, catalog))
            control = next((node for node in nodes if isinstance(node, Control) and node.id == edit["id"]), None)
            try:
                if control is None:
                    raise InvalidInput(OVERTAKEN)
                value = _caught_up(control, edit) if result.behind else edit.get("value", "")
                if value is MISSING:
                    if control.widget in ("text", "area"):
                        result.theirs[control.id] = control.value
                    raise InvalidInput(OVERTAKEN)
                control.take(value)
                verbs.fill(draft, yaml_io.plain(document))
            except InvalidInput as error:
                result.refused[edit["id"]] = str(error)
    return result
