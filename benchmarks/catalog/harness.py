"""A scratch database with a catalog in it, and a clock."""

import os
import time
from contextlib import contextmanager
from decimal import Decimal

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "benchmarks.catalog.settings"
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.db import connection  # noqa: E402

from inkover import api  # noqa: E402
from inkover_staging import sql  # noqa: E402


@contextmanager
def scratch_database():
    """Gives the user who acts."""
    original = connection.creation.create_test_db(verbosity=0, serialize=False) and connection.settings_dict["NAME"]
    os.environ["INKOVER_BENCHMARK_DATABASE"] = connection.settings_dict["NAME"]
    try:
        yield User.objects.create_superuser("benchmark")
    finally:
        connection.creation.destroy_test_db(original, verbosity=0)


def values(key, round_number):
    """No value repeats within a round, so nothing is validated only once."""
    price = Decimal(key * 7 + round_number).scaleb(-2)
    return {"name": f"Item {key}, round {round_number}", "price": price, "stock": key * 3 + round_number}


def fill(model, keys):
    for batch in sql.batched(keys, 5000):
        model.objects.bulk_create(model(pk=key, **values(key, 0)) for key in batch)


def changes(keys, round_number):
    for key in keys:
        given = values(key, round_number)
        yield {"key": key, "values": given | {"price": str(given["price"])}}


def stage(dataset, given, actor):
    changeset = api.open_changeset(title="Benchmark", actor=actor)
    api.stage(changeset, dataset, given, actor=actor)
    return changeset


def timed(function, *args, **kwargs):
    """Seconds, and the result. Every function here commits before it returns."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def settle():
    """What autovacuum would do between two nights' runs, so that it does not do it during a measurement."""
    if sql.on_postgres():
        sql.execute("VACUUM ANALYZE")
