"""What the card of a draft shows."""

from typing import Any

from inkover_agents.drafts import changes, trying, words
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.drafts.problems import problems_of
from inkover_agents.models import Draft
from inkover_agents.workflows.schema import uses_model

TEMPLATE = "admin/inkover_agents/draft/card.html"


def card_of(draft: Draft, **more: Any) -> dict[str, Any]:
    catalog, clash, mine = Catalog(draft.organization), changes.clash_of(draft), changes.changes_of(draft)
    problems, stages = problems_of(draft, catalog), draft.definition.get("workflow")
    needs_model = bool(problems) or stages is None or uses_model(stages)
    return {
        "draft": draft,
        "summary": words.summary(draft.document),
        "changes": [words.show(change) for change in mine],
        "saved": draft.agent and not mine and not clash,
        "problems": [(problem, words.label(problem.path)) for problem in problems],
        "clash": clash,
        "theirs": clash and [words.show(change) for change in clash.theirs],
        "contested": clash and words.listed(words.label(change.place) for change in clash.contested),
        "trial": trying.trial_of(draft),
        "records": trying.RECORDS if draft.definition.get("datasets") else None,
        "takes_input": stages is None or (not problems and any({"ask", "loop"} & stage.keys() for stage in stages)),
        "unit": "documents" if not problems and stages and "extract" in stages[0] else "records",
        "unconnected": needs_model and not catalog.connections,
        **more,
    }
