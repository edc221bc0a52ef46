from django.db import transaction

from inkover.demo import setup
from inkover.management.commands import serve


class Command(serve.Command):
    help = "Load a sample dataset, start a first run on it, and serve."

    def prepare(self) -> list[str]:
        with transaction.atomic():
            user, password = setup.admin_user()
            setup.load_sample(user)
        agents = "Two model-driven agents run on it too."
        if not setup.has_model():
            agents = "Set INKOVER_MODEL to run the model-driven agents too."
        return [
            f"  User:     {setup.USER}",
            f"  Password: {password or f'the one that you set (the command `changepassword {setup.USER}` resets it)'}",
            f"{setup.CODE_AGENT} proposes changes to the sample {setup.DATASET}, using no model. {agents}",
        ]
