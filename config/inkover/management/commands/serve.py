from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model

from inkover import database
from inkover.service import server
from inkover_staging.commands import InkoverCommand


class Command(InkoverCommand):
    help = "Migrate, then run the web server, a worker and the scheduler until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="The default is 8000. With 0, any free one.")
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. The default is loopback.")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        with server.listen(host, port) as listener:
            server.check_broker()
            server.check_model()
            database.migrate()
            address = settings.INKOVER_URL or f"http://{_in_url(host)}:{listener.getsockname()[1]}"
            lines = [f"Inkover is at {address}/", *self.prepare(), "Ctrl-C stops it."]
            server.Server(on_ready=lambda: self.say(*lines)).run_until_stopped(listener)

    def prepare(self) -> list[str]:
        """Runs once the database is ready. Gives what to tell the person beside the address."""
        if get_user_model().objects.filter(is_staff=True, is_active=True).exists():
            return []
        return ["Nobody can log in yet: run the createsuperuser command."]

    def say(self, *lines: str) -> None:
        self.stdout.write("\n".join(lines))
        self.stdout.flush()


def _in_url(host: str) -> str:
    if host in ("0.0.0.0", "::"):  # Every address.
        return "127.0.0.1"
    return f"[{host}]" if ":" in host else host
