"""What PostgreSQL last measured must not make a large staging quadratic."""

import pytest

from inkover import api
from inkover_staging import sql
from inkover_staging.unapplied import RECORDS
from tests import needs
from tests.shop.models import Product
from tests.verbs import staged, update

SIZE = 6000


def pages_read():
    relations = "SELECT %s::regclass::oid UNION SELECT indexrelid FROM pg_index WHERE indrelid = %s::regclass"
    query = f"SELECT SUM(pg_stat_get_xact_blocks_fetched(oid)) FROM ({relations}) AS relation(oid)"
    return sql.fetch(query, [RECORDS, RECORDS])[0][0]


@pytest.mark.parametrize("left_open", [0, 2])
def test_staging_after_the_queue_was_cleared_reads_a_few_pages_a_record(editor, left_open):
    needs.postgres()
    products = Product.objects.bulk_create(Product(name=f"Item {n}") for n in range(SIZE))
    cleared = staged(editor, "products", *(update(product, stock=1) for product in products[left_open:]))
    api.rollback(cleared, actor=editor)
    staged(editor, "products", *(update(product, stock=2) for product in products[:left_open]))
    sql.execute(f"ANALYZE {RECORDS}")
    before = pages_read()
    staged(editor, "products", *(update(product, stock=3) for product in products))
    assert pages_read() - before < 20 * SIZE
