"""Short ways to do, in a test, what people and scripts do."""

from django.db import connection
from django.http import HttpRequest

from inkover import api
from inkover_approvals import edits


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


def approved(actor, dataset, *changes, **options):
    changeset = staged(actor, dataset, *changes)
    changeset.receipt = api.approve(changeset, actor=actor, **options)
    return changeset


def in_request(user, action):
    """Do something as a view of the host's would, for this user."""
    request = HttpRequest()
    request.user = user
    return edits.middleware(lambda request: action())(request)


def person_edits(user, record, **values):
    def save():
        fresh = type(record)._base_manager.get(pk=record.pk)
        for name, value in values.items():
            setattr(fresh, name, value)
        fresh.save()

    in_request(user, save)


def raw_update(record, **values):
    with connection.cursor() as cursor:
        for name, value in values.items():
            cursor.execute(f"UPDATE {record._meta.db_table} SET {name} = %s WHERE id = %s", [value, record.pk])
