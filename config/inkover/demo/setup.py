"""What the demo needs. Each part is made only if it is missing, so a second start changes nothing."""

import secrets
from pathlib import Path

from django.conf import settings
from django.contrib.auth import get_user_model

from inkover_agents import conf, yaml_io
from inkover_agents.agents import save_agent
from inkover_agents.models import Agent, Run
from inkover_agents.runs import start_run, switched_off
from inkover_audit.log import Actor
from inkover_staging import access
from inkover_staging.datasets import datasets_in
from inkover_staging.tables.importing import import_table

FOLDER = Path(__file__).parent
USER, DATASET = "admin", "suppliers"
CODE_AGENT, MODEL_AGENTS = "tidy-suppliers", ("categorize-suppliers", "read-payment-terms")


def admin_user() -> tuple[Actor, str | None]:
    """The user, with the generated password for as long as that is the one."""
    users, kept = get_user_model().objects, Path(settings.INKOVER_HOME, "demo-password")
    if (user := users.filter(username=USER).first()) is None:
        kept.touch(mode=0o600)
        kept.write_text(password := secrets.token_hex(10))
        return users.create_superuser(USER, password=password), password
    password = kept.read_text() if kept.exists() else ""
    return user, password if password and user.check_password(password) else None


def has_model() -> bool:
    return conf.has_model("default")


def load_sample(actor: Actor) -> None:
    organization = access.default_organization()
    if DATASET not in datasets_in(organization):
        import_table(FOLDER / "suppliers.csv", name=DATASET, key="id", actor=actor)
    for name in (CODE_AGENT, *MODEL_AGENTS):
        agent = Agent.objects.filter(organization=organization, name=name).first()
        agent = agent or save_agent(yaml_io.load_file(FOLDER / "agents" / f"{name}.yaml"), actor=actor)
        can_run = (name == CODE_AGENT or has_model()) and not switched_off(organization.pk, [name])
        if can_run and not Run.objects.filter(agent=agent).exists():
            start_run(agent, actor=actor)
