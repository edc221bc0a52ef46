from argparse import ArgumentParser
from typing import Any

from inkover_staging.commands import InkoverCommand, find_user
from inkover_staging.errors import InvalidInput
from inkover_staging.tokens import create_token


class Command(InkoverCommand):
    help = "Print a new API token that acts as this user. It is stored hashed, and cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--organization", help="Its slug. The default is `default`.")
        parser.add_argument("--name", default="", help="What the token is for.")

    def handle(self, *args: Any, user: str, organization: str | None, name: str, **options: Any) -> None:
        if len(name) > 200:
            raise InvalidInput("A token's name may be at most 200 characters long.")
        self.stdout.write(create_token(actor=find_user(user), organization=organization, name=name))
