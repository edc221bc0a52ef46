"""Drafts: what the visual builder and the Builder both work on. A draft belongs to one person, who is an editor.

`verbs`     open_draft, find_draft, patch_draft, leave_out, carry_over and discard_draft. They work
            inside a run too. Each change raises `draft.revision`; pass the one you saw to overwrite nobody.
`saving`    save_draft, given `draft.digest` as the person saw it, and never inside a run. It raises `Outdated`, with
            both sides' changes, if someone else has changed the agent.
`trying`    try_draft starts a run that stages nothing, and `trial_of` says what it would propose and cost.
`problems`  `problems_of(draft)`: all that stands in the way of saving, each with its path.
`catalog`   `search(text, actor=, organization=)`: the datasets, tools, agents, connections and code that it may name.
`changes`   `changes_of(draft)` against its base, and `clash_of(draft)` with what others have saved since.
`paths`     A path is keys joined by dots, with `\\.` for a dot in a key. A stage goes by its name, and an item of any
            other list by its number: `limits.steps`, `datasets.beers.write`, `workflow.clean.examples.0`. The schedule
            is one more key: `schedule` holds `cron` or `every`, and may hold `timezone` and `input`.
`words`     A draft and its changes in plain words.

In an admin page, `{% load drafts %}{% draft_assets %}` goes in the head and `{% draft_card draft %}` shows a draft with
its changes, problems, Try and Save. The card's buttons work by themselves. `inkover.drafts.reload()` fetches it anew,
and `inkover.drafts.show(url, element)` puts the card at `admin:inkover_agents_draft_card` into an element. After each
button, the card sends the bubbling event `inkover:draft`, with `{action, agent}` as its detail.
"""
