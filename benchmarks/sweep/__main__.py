"""Each feature through each interface, on a small and a large table: uv run python -m benchmarks.sweep

REST, MCP and the admin are those of `inkover serve`, with its worker, on loopback. Every way works through the same
story on a table of its own. What a way does not offer is done in Python, untimed.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager

from benchmarks.catalog import harness  # isort: skip

from django.conf import settings
from django.db import connection

from benchmarks.sweep import inputs
from benchmarks.sweep.local import Command, Python
from benchmarks.sweep.remote import Admin, Mcp, Rest
from inkover_staging import changesets
from inkover_staging.models import Changeset, Decision

# They change nothing, so a way that lacks them skips them.
LOOKS = {"export", "read_page", "search", "count_values", "queue", "grouped_queue", "log", "home", "verify"}


@contextmanager
def service():
    command = [sys.executable, "manage.py", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0]
        finally:
            process.terminate()


def story(do, way, name, given):
    def newest(status):
        changeset = Changeset.objects.filter(size__gt=0).latest("pk")
        assert set(changesets.counts(changeset)) == {status}, changesets.counts(changeset)
        return changeset

    do("Import CSV", "import_file", name, given.csv)
    if hasattr(way, "import_file"):
        do("Import XLSX", "import_file", f"{name}-x", given.xlsx)
    getattr(way, "admit", str)(name)
    harness.settle()
    do("Export CSV", "export", name, "csv")
    do("Export XLSX", "export", name, "xlsx")
    do("Stage 2 values a record", "stage", name, given.changes("first"))
    do("Read the first records", "read_page", name)
    do("Search for one record", "search", name, given.keys[-1][:8])
    do("Count a field's values", "count_values", name)
    do("List the queue", "queue", newest("pending"))
    do("Group the queue", "grouped_queue", newest("pending"))
    do("Approve", "approve", newest("pending"))
    do("Undo that approval", "undo", Decision.objects.latest("pk"))
    do(None, "approve", newest("pending"))
    token = do("Preview a rollback", "preview", newest("approved"))
    do("Roll back as previewed", "rollback", newest("approved"), token)
    do("Redo", "redo", newest("rolled_back"))
    do("Release all answers", "release", name)
    do(None, "stage", name, given.changes("second"))
    do("Reject", "reject", newest("pending"))
    newest("rejected")
    do("Stage a newer file", "update", name, given.newer)
    do("Approve its values, creates and deletes", "approve", newest("pending"))
    do("Roll those back", "rollback", newest("approved"), do(None, "preview", newest("approved")))
    newest("rolled_back")
    do("Edit one cell", "edit", name, given.keys[0])
    do("Retype a column", "retype", name)
    do("Erase one record", "erase", name, given.keys[0])
    do("List the log", "log")
    do("Open Home", "home")


def sweep(ways, given, times):
    python = ways["Python"]
    for title, way in ways.items():

        def do(feature, method, *arguments, title=title, way=way):
            if feature and hasattr(way, method):
                times[feature][title, given.size], result = harness.timed(getattr(way, method), *arguments)
                return result
            return None if method in LOOKS else getattr(python, method)(*arguments)

        story(do, way, f"{title}-{given.size}", given)
    for title in ("Python", "command"):
        if title in ways:
            times["Verify all five tables"][title, given.size] = harness.timed(ways[title].verify)[0]


def report(times, titles, sizes):
    print(f"{connection.display_name}, milliseconds for {sizes[0]:,} / {sizes[1]:,} records, one round\n")
    print(f"| feature | {' | '.join(titles)} |\n|{' --- |' * (len(titles) + 1)}")
    for feature, found in times.items():
        cells = [" / ".join(f"{found[t, s] * 1000:,.0f}" for s in sizes if (t, s) in found) for t in titles]
        print(f"| {feature} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 20_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="*", help="Ways besides Python: command, REST, MCP, admin.")
    options, folder = parser.parse_args(), settings.INKOVER_HOME
    with harness.scratch_database() as actor, service() as url:
        ways = {
            "command": Command(folder),
            "REST": Rest(url, actor),
            "MCP": Mcp(url, actor),
            "admin": Admin(url, actor),
        }
        ways = {"Python": Python(actor)} | {t: w for t, w in ways.items() if options.only is None or t in options.only}
        sweep(ways, inputs.make(6, folder, options.seed), defaultdict(dict))  # So that no way pays for imports.
        times = defaultdict(dict)
        for size in options.sizes:
            sweep(ways, inputs.make(size, folder, options.seed), times)
    report(times, list(ways), options.sizes)


if __name__ == "__main__":
    main()
