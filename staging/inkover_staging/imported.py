"""The model class of an imported file, built at run time from its dataset's schema.

A schema is `{"table": "inkover_data_…", "key": NAME or null, "columns": [{"name", "field", "type"}, …]}`. A column's
`name` is its header; `field` is its name in the table.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import orjson
from django.apps.registry import Apps
from django.db import models

from inkover_staging.models import Dataset
from inkover_staging.registry import Registration
from inkover_staging.shapes import IMPORTED_APP

# Keeps the file's order where the key does not. No header holds this control character, so none takes its name.
POSITION = "position"
POSITION_NAME = "\x01position"

TYPES: dict[str, Callable[..., models.Field]] = {
    "text": models.TextField,
    "integer": models.BigIntegerField,
    "number": models.FloatField,
    "boolean": models.BooleanField,
    "date": models.DateField,
    "datetime": models.DateTimeField,
}


def model_for(schema: dict[str, Any]) -> type[models.Model]:
    return _build(orjson.dumps(schema, option=orjson.OPT_SORT_KEYS))


def label_for(schema: dict[str, Any]) -> str:
    return f"{IMPORTED_APP}.{schema['table']}"


def registration_for(dataset: Dataset) -> Registration:
    schema: Any = dataset.schema
    return Registration(
        name=dataset.name,
        model=model_for(schema),
        writable=tuple(column["name"] for column in schema["columns"]),
        hidden=frozenset([POSITION_NAME]),
        changing=frozenset(column["name"] for column in schema["columns"] if column.get("changing")),
        allow_create=True,
        allow_delete=True,
        organization=dataset.organization.slug,
    )


@lru_cache(maxsize=1000)
def _build(spelled: bytes) -> type[models.Model]:
    schema = orjson.loads(spelled)
    fields: dict[str, Any] = {}
    for column in schema["columns"]:
        options: dict[str, Any] = {"blank": True} | ({"default": ""} if column["type"] == "text" else {"null": True})
        options = {"primary_key": True} if column["name"] == schema["key"] else options
        fields[column["field"]] = TYPES[column["type"]](column["name"], **options)
    if schema["key"] is None:
        fields[POSITION] = models.BigAutoField(POSITION_NAME, primary_key=True)
    else:
        fields[POSITION] = models.BigIntegerField(POSITION_NAME, null=True, blank=True)
    meta = {
        "app_label": IMPORTED_APP,
        "apps": Apps(),
        "db_table": schema["table"],
        "ordering": [models.F(POSITION).asc(nulls_last=True), "pk"],
        "verbose_name": "record",
    }
    return type(schema["table"], (models.Model,), {"__module__": __name__, "Meta": type("Meta", (), meta), **fields})
