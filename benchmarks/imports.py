"""Importing a CSV file, beside reading it with `csv` into the database's own bulk load.

    uv run python benchmarks/imports.py [RECORDS] [ROUNDS]

It uses a scratch SQLite file, or a scratch database on the server at DATABASE_URL. Each measurement is a process of its
own, so that its peak memory is its own; the time leaves out starting Python and Django.
"""

import csv
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django
from django.db import connection, transaction

HEADER = ["id", "name", "email", "phone", "city", "country", "price", "notes"]
WAYS = ["bulk load", "import", "bulk load, keyed", "import, keyed", "export"]


def write_file(path: Path, records: int) -> None:
    pick = random.Random(1)
    cities, notes = ["Köln", "Madison", "São Paulo", "Leeds"], ["", "net 30, by wire", 'says "maybe"', "O'Neil's"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for n in range(records):
            contact = [f"Supplier {pick.getrandbits(32):x}", f"sales{n}@example.com", f"+1 555 01{n % 100:02}"]
            price = f"{pick.uniform(-50, 500):.2f}"
            writer.writerow([f"S{n:08}", *contact, pick.choice(cities), "DE", price, pick.choice(notes)])


def bulk_load(path: Path, keyed: bool) -> None:
    columns = ", ".join(f"{name} text{' PRIMARY KEY' * (keyed and name == 'id')}" for name in HEADER)
    with path.open(encoding="utf-8", newline="") as file, transaction.atomic(), connection.cursor() as cursor:
        next(rows := csv.reader(file))
        table = f"plain_{os.getpid()}"
        cursor.execute(f"CREATE TABLE {table} ({columns})")
        if connection.vendor == "sqlite":
            connection.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(HEADER))})", rows)
            return
        for _ in rows:  # The server parses the file itself, which is faster than being sent each row.
            pass
        with path.open("rb") as raw, cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
            while data := raw.read(1 << 20):
                copy.write(data)


def measure(way: str, path: Path, name: str) -> None:
    from django.contrib.auth.models import User

    from inkover import api

    actor = User.objects.get_or_create(username="benchmark", is_superuser=True)[0]
    keyed, start = way.endswith("keyed"), time.perf_counter()
    if way == "export":
        api.export_table(f"{name}-keyed", os.devnull, actor=actor)
    elif way.startswith("import"):
        api.import_table(path, name=f"{name}-keyed" if keyed else name, key="id" if keyed else None, actor=actor)
    else:
        bulk_load(path, keyed)
    print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def compare(folder: Path, records: int, rounds: int) -> None:
    write_file(path := folder / "records.csv", records)
    print(f"{records:,} records, {path.stat().st_size / 1e6:.0f} MB, {connection.vendor}, median of {rounds} rounds")
    results: dict[str, list[list[float]]] = {way: [] for way in WAYS}
    for number in range(rounds):
        for way in WAYS:
            command = [sys.executable, __file__, "--measure", way, path, f"t{number}", connection.settings_dict["NAME"]]
            results[way].append(json.loads(subprocess.check_output(command)))
    seconds = {way: statistics.median(result[0] for result in results[way]) for way in WAYS}
    for way in WAYS:
        ratio = f"{seconds[way] / seconds[way.replace('import', 'bulk load')]:.2f}x" if "import" in way else ""
        print(f"{way:18}{seconds[way]:7.2f} s{max(result[1] for result in results[way]):6.0f} MB  {ratio}")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "inkover.settings"
    if sys.argv[1:2] == ["--measure"]:
        from django.conf import settings

        settings.DATABASES["default"]["NAME"] = sys.argv[5]
        django.setup()
        measure(sys.argv[2], Path(sys.argv[3]), sys.argv[4])
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INKOVER_HOME"] = folder
        django.setup()
        scratch = f"{folder}/scratch.sqlite3" if connection.vendor == "sqlite" else f"inkover_imports_{os.getpid()}"
        connection.settings_dict["TEST"]["NAME"], usual = scratch, connection.settings_dict["NAME"]
        connection.creation.create_test_db(verbosity=0)
        try:
            records, rounds = [*map(int, sys.argv[1:]), *(1_000_000, 3)[len(sys.argv) - 1 :]]
            compare(Path(folder), records, rounds)
        finally:
            connection.creation.destroy_test_db(usual, verbosity=0)


if __name__ == "__main__":
    main()
