"""What the tests of drafts share."""

from inkover_agents.drafts import saving, trying, verbs
from inkover_agents.drafts.form import editing
from inkover_agents.drafts.form.nodes import Control, walk
from inkover_agents.runtime import runner
from tests.table_runs.conftest import table

TIDY = {"name": "tidy", "instructions": "Tidy.\n\nBe brief.", "datasets": {"products": {"write": ["name"]}}}


def beers(actor, count):
    rows = [f"Beer {n},12.0 oz,Town {n}{' WI,' if n % 2 else ',OR'}" for n in range(count)]
    return table(actor, "name,ounces,city,state", rows)


def drafted(actor, agent=None, patch=None, **parts):
    draft = verbs.open_draft(agent, actor=actor, definition=None if agent else TIDY | parts)
    return verbs.patch_draft(draft, patch or {}, actor=actor)


def save(draft):
    return saving.save_draft(draft, verbs.find_draft(draft, actor=draft.person).digest, actor=draft.person)


def tried(draft, **options):
    runner.execute(trying.try_draft(draft, actor=draft.person, **options).pk)
    return trying.trial_of(verbs.find_draft(draft, actor=draft.person))


def controls(draft):
    return [node for node in walk(editing.form_of(draft)) if isinstance(node, Control)]


def operate(draft, *steps):
    """Each step is a control's label and its new value, or a button's label. Of several such, the last is meant."""
    for step in steps:
        label, value = (step, "") if isinstance(step, str) else step
        control = [control for control in controls(draft) if control.label == label][-1]
        edits = [{"id": control.id, "value": value}]
        edited = editing.edit_draft(draft, edits, actor=draft.person, revision=draft.revision)
        assert not edited.refused
        draft = edited.draft
    return draft
