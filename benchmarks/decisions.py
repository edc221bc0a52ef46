"""Staging, approval and rollback beside the peers' bulk paths, in one run.

    uv run --group benchmarks python -m benchmarks.decisions        # SQLite; set DATABASE_URL for PostgreSQL

Each side changes three fields of every record. Peers are handed their instances already loaded and changed. Inkover's
tables hold two earlier approved runs over the same cells, and another run's open proposals on the same records.
"""

import argparse
from collections import defaultdict
from statistics import median

from benchmarks.catalog import harness  # isort: skip

import reversion
from django.apps import apps
from django.db import connection, transaction
from reversion.models import Revision
from simple_history.utils import bulk_update_with_history

from benchmarks.catalog import models
from benchmarks.catalog.datasets import FIELDS
from benchmarks.catalog.harness import timed
from inkover import api
from inkover_approvals.verify import verify

BATCH = 250


def changed(model, round_number):
    records = list(model.objects.all())
    for record in records:
        vars(record).update(harness.values(record.pk, round_number))
    return records


@transaction.atomic
def simple_history(records, actor):
    bulk_update_with_history(records, models.WithHistory, FIELDS, batch_size=BATCH, default_user=actor)


def record_revision(records, actor):
    with reversion.create_revision():
        models.Reverted.objects.bulk_update(records, FIELDS, batch_size=BATCH)
        reversion.set_user(actor)
        for record in records:
            reversion.add_to_revision(record)


@transaction.atomic
def save_loop(round_number, actor):
    for record in changed(models.Looped, round_number):
        record._history_user = actor
        record.save()


def peers(round_number, actor):
    yield "simple-history, bulk write", timed(simple_history, changed(models.WithHistory, round_number), actor)[0]
    yield "simple-history, bulk restore", timed(simple_history, changed(models.WithHistory, 0), actor)[0]
    yield "reversion, record", timed(record_revision, changed(models.Reverted, round_number), actor)[0]
    yield "reversion, revert", timed(Revision.objects.earliest("pk").revert)[0]
    if connection.vendor == "postgresql":
        records = changed(models.Triggered, round_number)
        yield "pghistory, bulk write", timed(models.Triggered.objects.bulk_update, records, FIELDS, batch_size=BATCH)[0]


def ours(dataset, keys, round_number, actor):
    seconds, changeset = timed(harness.stage, dataset, list(harness.changes(keys, round_number)), actor)
    yield "stage", seconds
    for name, verb, outcome in (("approve", api.approve, "applied"), ("rollback", api.rollback, "restored")):
        seconds, receipt = timed(verb, changeset, actor=actor)
        assert receipt.counts() == {outcome: 3 * len(keys)}, receipt.counts()
        yield name, seconds


def prepare(keys, actor):
    for model in (models.Ours, models.OursSaving, models.WithHistory, models.Looped, models.Reverted):
        harness.fill(model, keys)
    if connection.vendor == "postgresql":
        apps.get_model("pghistory.Context").install_pgh_attach_context_func()
        harness.fill(models.Triggered, keys)
    record_revision(changed(models.Reverted, 0), actor)
    for dataset in ("set-based", "save"):
        for round_number in (1, 2):
            api.approve(harness.stage(dataset, harness.changes(keys, round_number), actor), actor=actor)
        harness.stage(dataset, [{"key": key, "values": {"description": "Open"}} for key in keys[::100]], actor)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    keys, times = range(1, options.records + 1), defaultdict(list)
    with harness.scratch_database() as actor:
        prepare(keys, actor)
        for round_number in range(3, 3 + options.rounds):
            harness.settle()
            for name, seconds in peers(round_number, actor):
                times["peer", name].append(seconds)
            for dataset in ("set-based", "save"):
                for name, seconds in ours(dataset, keys, round_number, actor):
                    times[dataset, name].append(seconds)
            times["loop", "save() loop"].append(timed(save_loop, round_number, actor)[0])
        assert verify().problems == []
    report({name: median(seconds) for name, seconds in times.items()}, options)


def report(medians, options):
    fastest = min(seconds for (side, _), seconds in medians.items() if side == "peer")
    loop = medians["loop", "save() loop"]
    print(f"{connection.display_name}, {options.records:,} records x 3 fields, median of {options.rounds} rounds")
    for (side, name), seconds in medians.items():
        if side == "set-based":
            print(
                f"{'Inkover, ' + name:34}{seconds:7.2f} s  {fastest / seconds:5.1f} times as fast as the fastest peer"
            )
        elif side == "save" and name != "stage":
            print(f"{'Inkover by save(), ' + name:34}{seconds:7.2f} s  {seconds / loop:5.2f} times the save() loop")
        elif side != "save":
            print(f"{name:34}{seconds:7.2f} s")


if __name__ == "__main__":
    main()
