"""What every management command shares."""

from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management.base import BaseCommand, CommandError

from inkover_audit.log import Actor
from inkover_staging.errors import InkoverError, InvalidInput, NotFound


class InkoverCommand(BaseCommand):
    """An expected error ends it with its message, not a traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except InkoverError as error:
            raise CommandError(str(error)) from None


class ActingCommand(InkoverCommand):
    """A command that calls verbs, and so acts as someone."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", help="Who to act as. The default is the first superuser.")
        parser.add_argument("--organization", help="Its slug. The default is `default`.")

    def actor(self, options: dict[str, Any]) -> Actor:
        if options["user"]:
            return find_user(options["user"])
        users = get_user_model()._default_manager.order_by("pk").iterator()
        if first := next((user for user in users if user.is_active and getattr(user, "is_superuser", False)), None):
            return first
        raise InvalidInput("There is no superuser to act as. Run createsuperuser, or pass --user.")


def find_user(name: str) -> Actor:
    model = get_user_model()
    try:
        return model._default_manager.get_by_natural_key(name)
    except model.DoesNotExist:
        raise NotFound(f"There is no user {name!r}.") from None
