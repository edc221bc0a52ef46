"""What every management command shares."""

from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.hashers import make_password
from django.core.management.base import BaseCommand, CommandError
from django.db import IntegrityError, OperationalError, ProgrammingError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from inkover_audit.log import Actor
from inkover_staging import access
from inkover_staging.errors import InkoverError, InvalidInput, NotFound
from inkover_staging.models import Membership, Role

# Who commands act as until there is a superuser. Django's forms refuse a colon, so nobody can sign up under this name.
OPERATOR = "inkover:operator"


class InkoverCommand(BaseCommand):
    """An expected error ends it with its message, not a traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except InkoverError as error:
            raise CommandError(str(error)) from None
        except (OperationalError, ProgrammingError):
            if problem := _database_problem():
                raise CommandError(problem) from None
            raise


class ActingCommand(InkoverCommand):
    """A command that calls verbs, and so acts as someone."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", help="Who to act as. The default is the first superuser, if there is one.")
        parser.add_argument("--organization", help="Its slug. The default is `default`.")

    def actor(self, options: dict[str, Any]) -> Actor:
        if options["user"]:
            return find_user(options["user"])
        users = get_user_model()._default_manager.order_by("pk").iterator()
        if first := next((user for user in users if user.is_active and getattr(user, "is_superuser", False)), None):
            return first
        return _operator()


def find_user(name: str) -> Actor:
    model = get_user_model()
    try:
        return model._default_manager.get_by_natural_key(name)
    except model.DoesNotExist:
        raise NotFound(f"There is no user {name!r}.") from None


def migrations_pending() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _database_problem() -> str | None:
    try:
        return "The database is not up to date. Run the migrate command first." if migrations_pending() else None
    except OperationalError as error:
        return f"The database cannot be reached: {str(error).strip().splitlines()[0]}"


def _operator() -> Actor:
    """An owner of the default organization who has no password, and so cannot log in."""
    model: Any = get_user_model()
    try:
        with transaction.atomic():
            user, created = model._default_manager.get_or_create(
                **{model.USERNAME_FIELD: OPERATOR}, defaults={"password": make_password(None)}
            )
            if created:
                Membership.objects.create(organization=access.default_organization(), user=user, role=Role.OWNER)
    except IntegrityError:  # The host's user model needs more than a name.
        user = None
    if user is None or user.has_usable_password():
        raise InvalidInput("There is no superuser to act as. Run createsuperuser, or pass --user.")
    return user
