"""The Builder's three tools. No other agent can name them, and none of them saves or reads a record."""

from functools import partial
from typing import Any

from inkover_agents import blueprints
from inkover_agents.builder import patches
from inkover_agents.drafts import catalog, merging, verbs
from inkover_agents.drafts.paths import Document, spell
from inkover_agents.drafts.problems import problems_of, sound_parts
from inkover_agents.models import Conversation, Run
from inkover_agents.schemas import closed, text_up_to
from inkover_agents.tools import catalog as registry
from inkover_agents.tools.base import Call, Result, Tool
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import Organization

RESULTS = 15
ASK = "ask_question"
UNSAVED = "It is only a draft, until the person presses Save agent."


def search_catalog(call: Call) -> dict[str, Any]:
    asked = {
        "actor": call.context.actor,
        "organization": call.context.run.organization,
        "kind": call.arguments.get("kind"),
    }
    if not (found := catalog.search(call.arguments.get("query", ""), **asked)):
        names = [f"{entry['kind']} {entry['name']}" for entry in catalog.search(**asked)]
        return {"found": [], "all_there_is": names[:200]}
    return {"found": found[:RESULTS]} | ({"left_out": len(found) - RESULTS} if len(found) > RESULTS else {})


def ask_question(call: Call) -> Result:
    question = call.arguments["question"].strip()
    if question.count("?") > 1 or _asked(call.context.run).exists():
        raise InvalidInput("Ask one question at a time. Keep the next until this one is answered.")
    return Result({"choices": call.arguments.get("choices", [])}, answer=question)


def _asked(run: Run) -> Any:
    return run.steps.filter(label=f"{ASK} finished")


def choices_of(run: Run) -> list[str]:
    """The answers that this turn's question offered."""
    data = _asked(run).values_list("data", flat=True).first()
    return data["result"]["choices"] if data else []


def patch_draft(call: Call) -> dict[str, Any]:
    actor = call.context.actor
    conversation = Conversation.objects.filter(pk=call.context.run.conversation_id or 0).first()
    if conversation is None or conversation.draft_id is None:
        raise Conflict("The person has discarded this draft.")
    with verbs.held(conversation.draft_id, actor) as draft:  # The lock lasts until this call's step is logged.
        before, saved = draft.document, draft.base_document if draft.agent else {}
    after = patches.apply(
        before, call.arguments["changes"], saved=saved, tools=partial(_usual_tools, draft.organization)
    )
    changes = merging.diff(before, after)
    patches.refuse_overwriting(changes, merging.diff(conversation.seen, before))
    sections = {change.place[0]: after.get(change.place[0]) for change in changes}
    draft = verbs.patch_draft(draft, {spell([name]): part for name, part in sections.items()}, actor=actor, strict=True)
    Conversation.objects.filter(pk=conversation.pk).update(seen=patches.told_of(conversation.seen, after, changes))
    problems = [str(problem) for problem in problems_of(draft)]
    return {"changed": [change.path for change in changes], "still_to_do": problems, "note": UNSAVED}


def _usual_tools(organization: Organization, document: Document) -> list[str]:
    rights = sound_parts({name: document.get(name) for name in ("datasets", "documents", "workflow")})
    return list(blueprints.draw({"name": "It", "instructions": "It"} | rights, organization).tools)


_TOOLS = [
    Tool(
        "search_catalog",
        "Find what a draft may name: datasets and their fields, documents, tools, agents, model connections and code.",
        closed({"query": text_up_to(200), "kind": {"enum": list(catalog.KINDS)}}),
        search_catalog,
        "ability",
    ),
    Tool(
        ASK,
        "Ask the person one question. This ends your turn: their answer is the next message.",
        closed(
            {
                "question": text_up_to(1000) | {"minLength": 3},
                "choices": {"type": "array", "maxItems": 8, "items": text_up_to(120) | {"minLength": 1}},
            },
            "question",
        ),
        ask_question,
        "ability",
    ),
    Tool(
        "patch_draft",
        "Change the named places of the draft, and nothing else. If one change is refused, none is made.",
        closed({"changes": {"type": "array", "minItems": 1, "maxItems": 50, "items": patches.OPERATION}}, "changes"),
        patch_draft,
        "ability",
        atomic=True,
    ),
]
registry.BUILT_IN.update({tool.name: tool for tool in _TOOLS})
