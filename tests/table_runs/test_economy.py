"""The benchmark's comparison, by counting: what the model would take for the calls that each side makes."""

import csv

from benchmarks import table_runs
from tests import needs
from tests.table_runs import cleaner


def test_a_table_run_takes_a_fraction_of_the_model_time_and_tokens_of_its_peers(db, model):
    with needs.real_data("beers/dirty.csv").open() as file:
        table = {row["index"]: {name: row[name] for name in cleaner.FIELDS} for row in csv.DictReader(file)}
    model.script(table_runs.reply_to)

    def each(way, records):
        since, changes = len(model.requests), way(records, cleaner.FIELDS)()
        assert all(changes.get(key, {}) == cleaner.fixes(record) for key, record in records.items())
        usage = [request.usage for request in model.requests[since:]]
        return sum(0.4 + 0.01 * output for _, output in usage) / len(records), sum(map(sum, usage)) / len(records)

    some = dict(list(table.items())[::120])
    seconds, tokens = each(table_runs.inkover, table)
    stock_seconds, stock_tokens = each(table_runs.stock_agent, some)
    assert seconds * 5 <= stock_seconds and tokens * 5 <= stock_tokens
    assert seconds * 2 <= each(table_runs.structured_batch, some)[0]
