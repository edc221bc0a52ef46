"""What the tests of drafts share."""

from inkover_agents.drafts import saving, trying, verbs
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
