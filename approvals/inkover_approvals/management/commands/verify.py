from typing import Any

from django.core.management.base import CommandError

from inkover_approvals.verify import verify
from inkover_staging.commands import InkoverCommand

SHOWN = 100


class Command(InkoverCommand):
    help = "Check proposals, the ledger and live data against each other."

    def handle(self, **options: Any) -> None:
        findings = verify()
        for problem in findings.problems[:SHOWN]:
            self.stderr.write(problem)
        if findings.problems:
            raise CommandError(f"Found {len(findings.problems):,} problems in {findings.entries:,} ledger entries.")
        self.stdout.write(f"Proposals and {findings.entries:,} ledger entries agree.")
        if findings.outside:
            self.stdout.write(f"Other code has since changed {findings.outside:,} values; a rollback keeps those.")
