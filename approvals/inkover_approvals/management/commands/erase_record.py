from argparse import ArgumentParser
from typing import Any

from inkover_approvals.erase import Erasure, erase
from inkover_staging.commands import ActingCommand


class Command(ActingCommand):
    help = "Erase one record's values from all history, for good. Without --yes it only says what would go."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("key")
        parser.add_argument("--also", action="append", default=[], metavar="TEXT", help="More to search for.")
        parser.add_argument("--yes", action="store_true", help="Do it.")
        super().add_arguments(parser)

    def handle(self, *args: Any, dataset: str, key: str, also: list[str], yes: bool, **options: Any) -> None:
        actor, organization = self.actor(options), options["organization"]
        erasure = erase(dataset, key, also=also, actor=actor, organization=organization, dry_run=not yes)
        self.stdout.write(f"{'Erased' if yes else 'Would erase'} {dataset} {key} from: {_listed(erasure.cleared)}.")
        self._warn(erasure)
        self.stdout.write("Live data is as it was." if yes else "Nothing was changed. Add --yes to erase it for good.")

    def _warn(self, erasure: Erasure) -> None:
        if erasure.shared:
            shared = ", ".join(f"{value!r:.60}" for value in sorted(erasure.shared))
            self.stdout.write(f"Not searched for, since other records have them too (see --also): {shared}.")
        if erasure.left:
            self.stdout.write(f"Still quoted in: {_listed(erasure.left)}.")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in sorted(counts.items())) or "nothing"
