from django.dispatch import Signal

# Sent inside an erasure's transaction with `dataset`, `key`, the ids of the `changesets` that read or changed the
# record, and the `traces` that find its values in text, so that each app can erase what it holds of it.
# The organization's clock is held, so a receiver does not search: `traces` already has.
record_erased = Signal()

# Sent inside a rename's transaction with the `dataset` row and the column's `old` and `new` name.
column_renamed = Signal()

# Sent inside the transaction that deletes an imported dataset, with its `dataset` row, which still has its name.
dataset_deleted = Signal()

# Sent after an upload with its new, readable `documents`, its `actor`, and the `upload`, to which runs are added.
documents_uploaded = Signal()
