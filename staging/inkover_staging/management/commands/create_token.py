from argparse import ArgumentParser
from typing import Any

from inkover_staging import tokens
from inkover_staging.commands import InkoverCommand, find_user


class Command(InkoverCommand):
    help = "Print a new API token of this user. It is stored hashed, and cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--organization", help="Its slug. The default is `default`.")
        parser.add_argument("--name", default="", help="What the token is for. Reviewers see an agent token's name.")
        parser.add_argument("--days", type=int, default=tokens.DAYS, help=f"Until it expires. Default: {tokens.DAYS}.")
        parser.add_argument(
            "--dataset",
            action="append",
            metavar="NAME[:FIELD,…]",
            help="Makes it an agent token, which reads and stages here and decides nothing. Repeat it for more. "
            "With fields, it stages only on those; with a bare colon, it only reads.",
        )
        parser.add_argument(
            "--documents", action="append", default=[], metavar="COLLECTION", help="Lets an agent token read these."
        )
        parser.add_argument(
            "--limit", type=int, help=f"The most proposals that an agent may have waiting. Default: {tokens.LIMIT:,}."
        )

    def handle(self, *args: Any, user: str, dataset: list[str] | None, **options: Any) -> None:
        given = {name: options[name] for name in ("organization", "name", "days", "limit", "documents")}
        rights = dict(map(_rights, dataset)) if dataset else None
        self.stdout.write(tokens.create_token(actor=find_user(user), datasets=rights, **given))


def _rights(given: str) -> tuple[str, dict[str, Any] | None]:
    name, colon, fields = given.partition(":")
    return name, {"write": [field.strip() for field in fields.split(",") if field.strip()]} if colon else None
