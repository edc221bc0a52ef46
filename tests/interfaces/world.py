"""One of everything, in the default organization. Whatever only its members may know says SECRET."""

import io

from django.utils import timezone

from inkover import api
from inkover_agents import notes
from inkover_agents.cases.verbs import save_cases
from inkover_agents.drafts.trying import try_draft
from inkover_agents.drafts.verbs import open_draft
from inkover_agents.models import Connection, Note, Run
from inkover_agents.schedules.verbs import save_schedule
from inkover_approvals.desk import spotchecks
from inkover_approvals.models import Job
from inkover_audit.log import attribution
from inkover_audit.models import Event
from inkover_staging import changesets
from inkover_staging.models import Dataset, Token
from tests.conftest import member
from tests.interfaces.conftest import HIDDEN, as_agent, as_person
from tests.shop.models import Account, Product
from tests.sources import files
from tests.verbs import delete, staged, update

SECRET = "zebra"
# Nothing is ever sent to it: no test that uses it runs a worker.
RECEIVER = "https://hooks.invalid/"


def build(organization, decider, uploader):
    """The keys of its things, by name. Only `decider` can undo its decision. The edits and chat are `uploader`'s."""
    organization.name = f"The {SECRET} company"
    organization.save()
    owner = member(f"{SECRET}-owner", "owner", organization)
    product, other, third = [Product.objects.create(name=f"{SECRET} {n}", price=10, cost=HIDDEN) for n in range(3)]
    Account.objects.create(organization=organization, name=SECRET)
    table, rows = f"{SECRET}-table", f"name,city\nAda,{SECRET}\n".encode()
    api.import_table(io.BytesIO(rows), name=table, key="name", actor=owner)
    api.export_table(table, io.StringIO(), actor=uploader)
    edits = api.update_table(table, io.BytesIO(rows + b"Bo,Rome\n"), export="latest", actor=uploader).changeset
    definition = {"name": SECRET, "instructions": SECRET, "datasets": {"products": {"write": ["name", "price"]}}}
    agent = api.save_agent(definition, actor=owner)
    api.save_agent(definition | {"purpose": SECRET}, actor=owner)
    run = api.start_run(agent, SECRET, actor=owner)
    step = run.steps.create(number=1, kind="tool_call", label="Calling", data={"arguments": {"query": SECRET}})
    Run.objects.filter(pk=run.pk).update(logged=1)
    list(api.read("products", actor=owner, changeset=run.changeset))
    changes = [update(product, name=f"{SECRET}!"), update(other, price=1), delete(third)]
    api.stage(run.changeset, "products", [change | {"reason": SECRET} for change in changes], actor=owner)
    decision = api.approve(run.changeset.proposals.filter(field="price"), actor=decider).decision
    undone = staged(owner, "products", update(other, stock=1), title=SECRET)
    api.rollback(undone, actor=owner)
    notes.keep(run, SECRET)
    as_agent(owner, name=f"{SECRET}-outside").tool("propose_changes", changes=[update(product, price=7)])
    as_person(owner, name=SECRET)
    stopped = api.save_agent({"name": f"{SECRET}-stopped", "instructions": SECRET}, actor=owner)
    api.stop_agents(stopped, actor=owner)
    conversation = api.open_conversation(agent, title=SECRET, actor=uploader)
    draft = open_draft(actor=uploader, definition=definition | {"name": f"{SECRET}-draft", "purpose": SECRET})
    try_draft(draft, actor=uploader)
    job = {"verb": "approve", "options": {}, "total": 1, "sent_at": timezone.now(), **attribution(owner)}
    paper = files.named(f"{SECRET}.pdf", files.pdf([SECRET]))
    things = {
        "document": api.upload_documents([paper], collection=SECRET, actor=owner).files[0].document,
        "organization": organization,
        "dataset": Dataset.objects.get(organization=organization, name="products"),
        "imported": Dataset.objects.get(name=table),
        "product": product,
        "agent": agent,
        "draft": draft,
        "run": run,
        "step": step,
        "conversation": conversation,
        "building": api.open_builder(agent, actor=uploader),
        "attachment": api.attach_file(conversation, io.BytesIO(rows), name=SECRET, actor=uploader),
        "changeset": run.changeset,
        "script": staged(owner, "products", update(product, stock=3), title=SECRET),
        "undone": undone,
        "edits": edits,
        "proposal": run.changeset.proposals.get(field="name"),
        "decision": decision,
        "job": Job.objects.create(organization=organization, changeset=undone, **job),
        "upload_job": Job.objects.create(organization=organization, **job | {"verb": "import"}),
        "check": spotchecks.draw(run.changeset, size=29, actor=owner),
        "connection": Connection.objects.create(
            name=SECRET, model="openai:m", base_url=RECEIVER, options={"organizations": [organization.slug]}
        ),
        "feed_file": api.upload_feed_file(io.BytesIO(rows), name=SECRET, actor=owner),
        "note": Note.objects.get(),
        "case": save_cases(agent, [{"name": SECRET, "input": SECRET, "expect": {"declines": True}}], actor=owner)[0],
        "schedule": save_schedule(agent, every="1 day", input=SECRET, actor=owner),
        "token": Token.objects.get(name=SECRET),
        "webhook": api.create_webhook(f"{RECEIVER}{SECRET}", actor=owner),
        "event": Event.objects.filter(organization_id=organization.pk).last(),
    }
    names = {"agent_name": SECRET, "dataset_name": "products", "imported_name": table, "digest": draft.digest}
    return (
        {name: thing.pk for name, thing in things.items()}
        | names
        | {"clock": changesets.current_token(organization.pk)}
    )
