"""The review pages over 10,000 and 1,000,000 proposals, beside the stock admin's changelist of the same table.

    DATABASE_URL=postgres://… uv run --group benchmarks python -m benchmarks.pages

One run has staged three fields of every record, and all of it is pending. Prices are all different, so a third of the
proposals are groups of one. Times are medians of interleaved rounds, through the whole middleware and template stack.
"""

import argparse
from collections import defaultdict
from statistics import median

from benchmarks.catalog import harness  # isort: skip

from django.conf import settings
from django.contrib import admin
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.urls import include, path

from benchmarks.catalog.models import Ours
from inkover import api
from inkover_agents import runs
from inkover_agents.models import Run, Step
from inkover_approvals import jobs
from inkover_approvals.desk import groups
from inkover_staging import changesets, datasets, sql, statuses, unapplied
from inkover_staging.models import Changeset, Proposal

QUEUE = "/admin/inkover_approvals/queue/"
STOCK, COLD, NEXT = "stock changelist", "queue, grouped, not prepared", "queue, grouped, after deciding a group"
# Each field's value in record n, and the value that is proposed for it.
FIELDS = {
    "name": ("'Item ' || n % 150 || ' '", "'Item ' || n % 150"),
    "price": ("(n / 100.0)::numeric(10, 2)", "(n / 90.0 + 1)::numeric(10, 2)"),
    "stock": ("n % 70", "n % 70 + 1"),
}

stock_site = admin.AdminSite("stock")
stock_site.register(Proposal, list_display=["id", "key", "field", "seen", "value", "status"])
urlpatterns = [path("stock/", stock_site.urls), path("", include("inkover.standalone_urls"))]


def grow(run, dataset, first, last):
    """Add these records, their proposals, and a step for each 20 of them."""
    series, size = f"FROM generate_series({first}, {last}) AS n", last - first + 1
    tick = changesets.tick(run.organization_id)
    proposed = ", ".join(f"('{name}', ({old})::text, ({new})::text)" for name, (old, new) in FIELDS.items())
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {Ours._meta.db_table} (id, name, price, stock, description, updated) "
            f"SELECT n, {', '.join(old for old, _ in FIELDS.values())}, 'A line of text.', now() {series}"
        )
        cursor.execute(
            f"INSERT INTO {Proposal._meta.db_table} "
            "(changeset_id, dataset_id, table_id, tick, op, key, field, seen, value, reason, confidence, status) "
            f"SELECT {run.changeset_id}, {dataset.pk}, {dataset.table_id}, {tick}, 'update', n, field, seen, value, "
            f"'The supplier says so.', 0.9, 'pending' {series}, LATERAL (VALUES {proposed}) AS v(field, seen, value)"
        )
        cursor.execute(
            f"INSERT INTO {Step._meta.db_table} (run_id, number, at, agent_name, kind, label, tokens) "
            f"SELECT {run.pk}, n / 20, now(), 'tidy', 'model', 'Asked the model', 900 {series} WHERE n % 20 = 0"
        )
    unapplied.enter(run.changeset_id, dataset.table_id, [str(n) for n in range(first, last + 1)])
    statuses.count({(run.changeset_id, dataset.pk, name, "pending"): size for name in FIELDS})
    Changeset.objects.filter(pk=run.changeset_id).update(size=last * len(FIELDS))
    Run.objects.filter(pk=run.pk).update(logged=last // 20)
    harness.settle()


def addresses(run, dataset, records):
    return {
        STOCK: "/stock/inkover_staging/proposal/",
        "home": "/admin/",
        "queue, first page": QUEUE,
        "queue, deep page": f'{QUEUE}?after=[0,{dataset.pk},"9",false]',
        "queue, grouped": f"{QUEUE}?view=groups",
        "grid": f"/admin/inkover_staging/dataset/{dataset.pk}/change/",
        "grid, deep page": f"/admin/inkover_staging/dataset/{dataset.pk}/change/?after={records * 9 // 10}",
        "run page": f"/admin/inkover_agents/run/{run.pk}/change/",
    }


def fetch(client, url):
    queries = []
    with connection.execute_wrapper(lambda execute, *query: queries.append(query[0]) or execute(*query)):
        seconds, response = harness.timed(client.get, url)
    assert response.status_code == 200, url
    return seconds, len(queries)


def reject_a_group(client):
    page = client.get(f"{QUEUE}?view=groups").context_data
    group = page["items"][0].group
    listing = {"organization": page["organization"].pk, "token": page["scope"].token, "filters": page["filters"]}
    answer = client.post(f"{QUEUE}decide/", listing | {"verb": "reject", "group": f"{group.first}:{group.size}"})
    assert answer.json()["message"].startswith("Rejected"), answer.json()


def measure(client, urls, rounds):
    """Each page's median in milliseconds, and its number of queries."""
    found = defaultdict(list)
    for _ in range(3):
        cache.clear()
        found[COLD].append(fetch(client, urls["queue, grouped"]))
    cache.clear()
    for _ in range(2):  # What a worker does on two ticks after the run has gone quiet.
        groups.prepare()
    for _ in range(rounds):
        for name, url in urls.items():
            found[name].append(fetch(client, url))
    for _ in range(3):
        reject_a_group(client)
        found[NEXT].append(fetch(client, urls["queue, grouped"]))
    return {name: (1000 * median(t for t, _ in found[name]), found[name][-1][1]) for name in [*urls, NEXT, COLD]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--proposals", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    if not sql.on_postgres():
        parser.error("Set DATABASE_URL to a PostgreSQL server.")
    settings.ROOT_URLCONF, settings.ALLOWED_HOSTS = __name__, ["testserver"]
    jobs.AT_ONCE = options.proposals  # There is no worker here.
    with harness.scratch_database() as actor:
        run = api.start_run(api.save_agent({"name": "tidy", "instructions": "Tidy."}, actor=actor), actor=actor)
        runs.finish(run, "succeeded")
        dataset, client, results, done = datasets.find("set-based", actor=actor).row, Client(), [], 0
        client.force_login(actor)
        for proposals in (10_000, options.proposals):
            records = -(-proposals // len(FIELDS))
            grow(run, dataset, done + 1, done := records)
            results.append(measure(client, addresses(run, dataset, records), options.rounds))
    small, large = results
    print(f"| page | ms at 10,000 | ms at {options.proposals:,} | growth | against stock | queries |")
    print("| --- " * 6 + "|")
    for name, (ms, queries) in large.items():
        ratios = f"{ms / small[name][0]:.2f} | {ms / large[STOCK][0]:.2f}"
        print(f"| {name} | {small[name][0]:.0f} | {ms:.0f} | {ratios} | {small[name][1]}, {queries} |")


if __name__ == "__main__":
    main()
