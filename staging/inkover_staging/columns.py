"""A model's field as Inkover sees it: values go in and out in their text form."""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.db.models.functions import Cast

from inkover_staging import sql
from inkover_staging.codecs import codec_for

Text = str | None

MAX_VALUE_LENGTH = 10_000_000


def stored_field(field: Any) -> Any:
    """The field that gives a relation its type."""
    field = field.output_field if field.generated else field
    while field.is_relation:
        field = field.target_field
    return field


class Column:
    many = False

    def __init__(self, field: Any, name: str) -> None:
        self.field, self.name = field, name
        self.related: type[models.Model] | None = field.related_model
        self.codec = codec_for(stored_field(field))
        self.is_json = isinstance(stored_field(field), models.JSONField)
        self.is_text = self.codec.encode is None and not self.related

    def __repr__(self) -> str:
        return f"<Column {self.name}>"

    @property
    def selected(self) -> Any:
        """What to pass to `values_list`, so that `encode_all` can read the result."""
        return Cast(self.field.attname, models.TextField()) if self.is_json else self.field.attname

    def encode_all(self, values: Iterable[Any]) -> Iterable[Text]:
        encode = self.codec.encode
        return values if encode is None else [None if value is None else encode(value) for value in values]

    def encode(self, value: Any) -> Text:
        if value is None or self.codec.encode is None:
            return value
        return self.codec.encode(json.dumps(value, cls=self.field.encoder) if self.is_json else value)

    def decode(self, text: Text) -> Any:
        return None if text is None else self.codec.decode(text)

    def for_instance(self, text: Text) -> Any:
        return models.Value(None, self.field) if self.is_json and text == "null" else self.decode(text)

    def to_json(self, text: Text) -> Any:
        """The value as it reads best in JSON. `parse` takes it back."""
        return json.loads(text) if text is not None and self.codec.native_in_json else text

    def for_database(self, texts: Iterable[Text]) -> Iterable[Any]:
        if connection.vendor in self.codec.literal_on:
            return texts
        database = connections[DEFAULT_DB_ALIAS]
        prepare = cache(lambda text: self.field.get_db_prep_save(self.decode(text), database))
        return [prepare(text) for text in texts]

    def among(self, texts: Iterable[Text], path: str | None = None) -> Any:
        """A filter for the records whose value is one of these. `path` leads to a column of the same type."""
        path, texts = path or self.field.attname, [text for text in texts if text is not None]
        if connection.vendor in self.codec.literal_on and not self.is_json:
            return sql.Among(path, map(int, texts) if self.codec.json_type == "integer" else texts)
        return models.Q(**{f"{path}__in": [self.decode(text) for text in texts]})

    def targets(self, text: Text) -> list[str]:
        """The related records that a value names."""
        return [text] if self.related and text is not None else []

    def parse(self, value: Any, *, validate: bool = True) -> Text:
        """The text form of a value from outside. Raises ValidationError."""
        field = self.field
        try:
            if self.related and isinstance(value, self.related):
                value = getattr(value, field.target_field.attname)
            if value is None or (value == "" and not self.is_text and not self.is_json):
                value = None
            else:
                value = self.codec.accept(value)
            if validate:
                self._validate(value)
            text = self.encode(value)
        except (TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise ValidationError(f"This value cannot be stored: {error}") from None
        if text is not None and len(text) > MAX_VALUE_LENGTH:
            raise ValidationError(f"A value may be at most {MAX_VALUE_LENGTH:,} characters long.")
        return text

    def parse_key(self, value: Any) -> str:
        """Like `parse`, for a value that is only looked up."""
        if (text := self.parse(value, validate=False)) is None:
            raise ValidationError("A key cannot be empty.")
        if self.codec.json_type == "integer" and not -(2**63) <= int(text) < 2**63:
            raise ValidationError(f"{text} is too large for a key.")
        return text

    def _validate(self, value: Any) -> None:
        field = self.field
        if value is None and not field.null:
            raise ValidationError(
                "This field cannot be null." + ' Use "" for no text.' * (self.is_text and field.blank)
            )
        if self.related:  # Whether the record exists is asked once for all values.
            models.Field.validate(field, value, None)
            if value is not None:
                self.parse_key(value)
        elif field.choices is not None or not self.is_text or not value:
            try:
                field.validate(value, None)
            except ValidationError as error:
                if getattr(error, "code", None) != "invalid_choice":
                    raise
                choices = ", ".join(repr(choice) for choice, _ in field.flatchoices[:30])
                raise ValidationError(f"{value!r} is not one of the choices: {choices}.") from None
        field.run_validators(value)


def title_among(columns: Iterable[Column]) -> Column | None:
    """The one that people would call a record by."""
    named = (c for c in columns if c.is_text and re.search("name|title|label|subject", c.name, re.IGNORECASE))
    return next(named, None)


class ManyColumn(Column):
    """A many-to-many field. Its value is the whole set of links, as a sorted JSON list of keys."""

    many = True

    def __init__(self, field: Any, name: str) -> None:
        super().__init__(field, name)
        self.through = field.remote_field.through
        self.owner = Column(self.through._meta.get_field(field.m2m_field_name()), "owner")
        self.item = Column(self.through._meta.get_field(field.m2m_reverse_field_name()), name)

    @staticmethod
    def join(keys: Iterable[Any]) -> str:
        return sql.dumps(sorted(set(keys), key=lambda key: (len(key), key)))

    def targets(self, text: Text) -> list[str]:
        return orjson.loads(text or "[]")

    def encode(self, value: Any) -> Text:
        return self.join(self.item.encode_all(value))

    def decode(self, text: Text) -> Any:
        return [self.item.decode(key) for key in self.targets(text)]

    def to_json(self, text: Text) -> Any:
        return [self.item.to_json(key) for key in self.targets(text)]

    def parse(self, value: Any, *, validate: bool = True) -> Text:
        if not isinstance(value, list | tuple | set | frozenset | models.QuerySet):
            raise ValidationError("Expected a list of keys.")
        if validate and not value and not self.field.blank:
            raise ValidationError("This field cannot be blank.")
        return self.join(map(self.item.parse_key, value))

    def read(self, keys: Iterable[str]) -> dict[str, str]:
        found: dict[Any, list[Text]] = {key: [] for key in keys}
        links: Any = models.QuerySet(self.through).filter(self.owner.among(found))
        for owner, item in links.values_list(self.owner.selected, self.item.selected):
            found[self.owner.encode(owner)].append(self.item.encode(item))
        return {key: self.join(items) for key, items in found.items()}
