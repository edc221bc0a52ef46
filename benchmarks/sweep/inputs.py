"""A table unlike the other benchmarks': wide, with text keys out of order, several scripts, and some long cells."""

import csv
import random
from pathlib import Path
from typing import NamedTuple

import xlsxwriter

COLUMNS = ["ref", "name", "street", "city", "country", "phone", "email", "since", "units", "tier", "owner", "notes"]
CITIES = ["Zürich", "São Paulo", "Kraków", "東京", "Москва", "Leeds", "Ōsaka", "St. John's", "القاهرة", "Łódź"]
WORDS = [
    "late",
    "order,",
    '"rush"',
    "pallet",
    "invoice",
    "back\\slash",
    "credit",
    "delivery",
    "sample",
    "refund\nreorder",
]


class Inputs(NamedTuple):
    size: int
    keys: list[str]
    csv: Path
    xlsx: Path
    newer: Path  # A third of the records changed, a third gone, and as many new.

    def changes(self, word):
        """Two values of each record: one that few share, and one that many do."""
        return [
            {"key": key, "values": {"phone": f"{word} {n:09}", "tier": f"{word} {n % 40}"}, "reason": "From the CRM."}
            for n, key in enumerate(self.keys)
        ]


def _record(chance):
    ref = f"{chance.getrandbits(64):016X}"
    notes = " ".join(chance.choices(WORDS, k=chance.choice([0, 0, 3, 12, 90])))
    place = [f"{chance.randrange(999)} Mill Lane", chance.choice(CITIES), chance.choice(["CH", "BR", "PL", "JP", ""])]
    contact = [f"0{chance.randrange(10**9)}", f"{ref[:6].lower()}@example.com"]
    facts = [f"20{chance.randrange(10, 27)}-0{chance.randrange(1, 10)}-15", str(chance.randrange(5000)), "basic"]
    return [ref, f"Customer {ref[:8]}", *place, *contact, *facts, chance.choice(["Ana", "Bo", "Chen"]), notes]


def _write_csv(path, records):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *records])
    return path


def make(size, folder, seed):
    chance, third = random.Random(seed), size // 3
    records = [_record(chance) for _ in range(size)]
    with xlsxwriter.Workbook(workbook := folder / f"{size}.xlsx") as book:
        sheet = book.add_worksheet()
        for line, record in enumerate([COLUMNS, *records]):
            sheet.write_row(line, 0, record)
    moved = [[*record[:2], "1 New Road", *record[3:]] for record in records[:third]]
    newer = [*moved, *records[2 * third :], *(_record(chance) for _ in range(third))]
    files = _write_csv(folder / f"{size}.csv", records), workbook, _write_csv(folder / f"{size}-newer.csv", newer)
    return Inputs(size, [record[0] for record in records], *files)
