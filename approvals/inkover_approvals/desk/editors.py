"""Forms in which a person types a value, with each field's own widget."""

import base64
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models

from inkover_approvals.desk.names import namer, names_new_record
from inkover_staging import ownership
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.shapes import Row

# With more related records than this, their keys are typed.
PICK_LIST = 1000


class Editor(forms.Form):
    """Has a field for each writable column in `texts`, starting from that value."""

    def __init__(
        self, dataset: BoundDataset, texts: Row, data: Mapping[str, Any] | None = None, optional: Collection[str] = ()
    ) -> None:
        super().__init__(data, auto_id="ink-edit-%s", label_suffix="", use_required_attribute=False)
        self.texts, self.optional = texts, optional
        self.columns = {f"v{n}": dataset.writable[name] for n, name in enumerate(texts) if name in dataset.writable}
        if not self.columns:
            raise InvalidInput("This field cannot be changed here.")
        for slot, column in self.columns.items():
            text = texts[column.name]
            self.fields[slot] = field = _field(column, text, dataset)
            field.label, field.initial = column.name, _initial(column, text)
            if column.name in optional:
                field.required = False
            elif column.is_text and column.field.null and not column.field.choices:
                self.fields[f"{slot}-null"] = forms.BooleanField(label="null", required=False, initial=text is None)

    def typed(self) -> dict[str, Any]:
        """Raises InvalidInput."""
        for slot, errors in self.errors.items():
            raise InvalidInput(f"{self.fields[slot].label}: {' '.join(map(str, errors))}")
        return {column.name: self._value(slot, column) for slot, column in self.columns.items()}

    def altered(self) -> dict[str, Any]:
        """Only what the person changed is their own word. The rest they approve."""
        typed = self.typed()
        for name, value in list(typed.items()):
            column = next(column for column in self.columns.values() if column.name == name)
            with suppress(ValidationError):
                if (name in self.optional and value in (None, "")) or column.parse(value) == self.texts[name]:
                    del typed[name]
        return typed

    def _value(self, slot: str, column: Column) -> Any:
        value = self.cleaned_data[slot]
        if column.is_text and isinstance(value, str):
            if self.cleaned_data.get(f"{slot}-null") and value in ("", self.texts[column.name]):
                return None
            # A browser sends every line break as CRLF.
            return value if "\r\n" in (self.texts[column.name] or "") else value.replace("\r\n", "\n")
        return value


def _initial(column: Column, text: Text) -> Any:
    if names_new_record(column, text):
        return None
    value = column.decode(text)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _field(column: Column, text: Text, dataset: BoundDataset) -> forms.Field:
    if column.related:
        return _relation(column, dataset)
    field = None if isinstance(column.field, models.FileField) else column.field.formfield()
    field = field or forms.CharField(required=not column.field.blank)
    if column.is_text and isinstance(field, forms.CharField):
        field.strip, field.empty_value = False, ""
        if len(text or "") > 80 or "\n" in (text or ""):
            field.widget = forms.Textarea({"rows": 5})
        elif isinstance(field.widget, forms.Textarea):
            field.widget = forms.TextInput()
    elif isinstance(field, forms.DateField):
        field.widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    elif isinstance(field, forms.DateTimeField | forms.TimeField) and "." in (text or ""):
        field.widget.supports_microseconds = True
        field.widget.format = "%Y-%m-%d " * isinstance(field, forms.DateTimeField) + "%H:%M:%S.%f"
    return field


def _relation(column: Column, dataset: BoundDataset) -> forms.Field:
    records = ownership.choices_for(column, dataset.organization)
    field = column.field.formfield(queryset=records)
    field.label_from_instance = namer(column.related)
    if records[PICK_LIST:].exists():
        field.widget = KeysInput() if column.many else forms.TextInput()
        field.help_text = "Their keys, with commas between them." if column.many else "Its key."
    return field


class KeysInput(forms.TextInput):
    def format_value(self, value: Any) -> str:
        return ", ".join(map(str, value or ()))

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return [key.strip() for key in data.get(name, "").split(",") if key.strip()]
