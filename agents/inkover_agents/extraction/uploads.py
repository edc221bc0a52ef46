"""An upload starts the agents whose definition says `on_upload`, with the rights of whoever uploaded."""

from typing import Any

from django.dispatch import receiver

from inkover_agents import runs
from inkover_agents.definitions import Definition
from inkover_agents.models import Agent
from inkover_audit.log import Actor
from inkover_staging.documents.verbs import Upload
from inkover_staging.errors import InkoverError
from inkover_staging.models import Document
from inkover_staging.signals import documents_uploaded


@receiver(documents_uploaded)
def start_waiting_agents(*, documents: list[Document], actor: Actor, upload: Upload, **kwargs: Any) -> None:
    first = documents[0]
    agents = Agent.objects.filter(organization=first.organization_id, live__isnull=False).select_related("live")
    for agent in agents.order_by("name"):
        written = agent.version.definition
        if not written.get("on_upload") or first.collection not in Definition.of(written).collections:
            continue
        # A workflow finds the new ones by itself. File names are left out, since anyone may have chosen them.
        numbers = ", ".join(str(document.pk) for document in documents)
        task = "" if "workflow" in written else f"These documents are new in {first.collection}: {numbers}."
        try:
            upload.runs.append(runs.start_run(agent, task, actor=actor).pk)
        except InkoverError as error:
            upload.notes.append(f"{agent} did not start. {error}")
