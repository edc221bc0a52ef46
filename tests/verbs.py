"""Short ways to do, in a test, what people and scripts do."""

from inkover import api


def staged(actor, dataset, *changes, title="A script"):
    changeset = api.open_changeset(title=title, actor=actor)
    changeset.outcomes = api.stage(changeset, dataset, changes, actor=actor)
    return changeset


def update(record, **values):
    return {"key": record.pk, "values": values}


def create(ref=None, **values):
    return {"op": "create", "values": values} | ({"ref": ref} if ref else {})


def delete(record):
    return {"op": "delete", "key": record.pk}


def statuses(changeset):
    return list(changeset.proposals.order_by("id").values_list("status", flat=True))


def live(record, *names):
    """The record's values as they are in the database now."""
    values = type(record)._base_manager.values_list(*names).get(pk=record.pk)
    return values if len(names) > 1 else values[0]
