"""Reading the changes that are handed to `stage`. What needs the database is checked there, for many at once."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder

from inkover_staging import ownership, sql
from inkover_staging.columns import Column, ManyColumn, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.shapes import Row, Shape

# Starts the key of a staged record that the database has yet to number.
NEW = "new:"

MAX_KEY_LENGTH = 600
MAX_NOTE_LENGTH = 100_000
PARTS = frozenset(["op", "key", "ref", "values", "seen", "reason", "confidence", "evidence"])


@dataclass(slots=True)
class Change:
    op: str = "update"
    key: str = ""
    values: Row = field(default_factory=dict)
    seen: Row | None = None
    about: tuple[str | None, float | None, str | None] = (None, None, None)  # Reason, confidence and evidence.
    errors: dict[str, str] | None = None  # By field.
    error: str | None = None  # For the whole change.
    source: str | None = None  # A digest of the document that a create stands for.

    def refuse(self, name: str, reason: str) -> None:
        self.values[name] = None
        self.errors = (self.errors or {}) | {name: reason}


class CheckedEvidence(dict[str, Any]):
    """Evidence whose `verified` is the finding of Inkover's own check. No JSON from outside can be one."""

    source: str | None = None  # If the change is the one record of a document: that document's digest.


def by_field(evidence: Any) -> dict[str, Any]:
    """The part of it that is kept field by field. A script may have put any JSON there."""
    fields = evidence.get("fields") if isinstance(evidence, dict) else None
    return fields if isinstance(fields, dict) else {}


def unchecked(evidence: Any) -> Any:
    """Evidence from outside, without any claim that only Inkover's own check may make."""
    if not isinstance(evidence, Mapping):
        return evidence
    plain = _unverified(evidence)
    if isinstance(fields := evidence.get("fields"), Mapping):
        plain["fields"] = {name: _unverified(one) if isinstance(one, Mapping) else one for name, one in fields.items()}
    return plain


def _unverified(evidence: Mapping[str, Any]) -> dict[str, Any]:
    plain = {name: part for name, part in evidence.items() if name not in ("supported", "span")}
    return plain | {"verified": False} if {"quote", "verified"} & set(evidence) else plain


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def sorted_json(values: Row) -> str:
    return sql.dumps(dict(sorted(values.items())))


def explain(error: ValidationError) -> str:
    return " ".join(
        message if len(message) < 400 else f"{message[:200]}…{message[-150:]}" for message in error.messages
    )


def new_key(value: Any) -> str | None:
    """The key of a staged record, if the value is one: `{"ref": "shoes"}`, or the key that its outcome gave."""
    if isinstance(value, dict) and value.keys() == {"ref"}:
        value = f"{NEW}{value['ref']}"
    if isinstance(value, str) and value.startswith(NEW) and value.isprintable() and len(value) <= MAX_KEY_LENGTH:
        return value
    return None


def names_staged(shape: Shape, op: str, name: str, value: Text) -> bool:
    """Whether a proposal's value points to a staged record. Another changeset may use that ref for another record."""
    if op == "delete" or NEW not in (value or ""):
        return False
    values = json.loads(value or "") if op == "create" else {name: value}
    columns = [column for column in shape.shown.values() if column.name in values]
    return any(key.startswith(NEW) for column in columns for key in column.targets(values[column.name]))


def parse_value(column: Column, value: Any) -> Text:
    """Like `column.parse`, but a relation may also name staged records."""
    if isinstance(column, ManyColumn) and isinstance(value, list | tuple) and any(map(new_key, value)):
        return column.join(new_key(item) or column.item.parse_key(item) for item in value)
    return (column.related and not column.many and new_key(value)) or column.parse(value)


def parse_about(given: Mapping[str, Any]) -> tuple[str | None, float | None, str | None]:
    reason, confidence, evidence = given.get("reason"), given.get("confidence"), given.get("evidence")
    if reason is not None:
        if not isinstance(reason, str) or len(reason) > MAX_NOTE_LENGTH:
            raise ValidationError(f"reason must be text of at most {MAX_NOTE_LENGTH:,} characters.")
        if "\0" in reason or not reason.isascii():
            reason = reason.replace("\0", "").encode(errors="replace").decode()
    if confidence is not None and (type(confidence) not in (int, float) or not 0 <= confidence <= 1):
        raise ValidationError("confidence must be a number from 0 to 1.")
    if evidence is not None:
        evidence = evidence if isinstance(evidence, CheckedEvidence) else unchecked(evidence)
        try:
            evidence = json.dumps(evidence, cls=DjangoJSONEncoder, allow_nan=False, ensure_ascii=False)
            if len(evidence.encode()) > MAX_NOTE_LENGTH or "\\u0000" in evidence:
                raise ValueError
        except (TypeError, ValueError, RecursionError):
            raise ValidationError(f"evidence must be JSON of at most {MAX_NOTE_LENGTH:,} bytes, with no NUL.") from None
    return reason, confidence, evidence


class ChangeParser:
    def __init__(self, dataset: BoundDataset) -> None:
        self.dataset, self.shape = dataset, dataset.shape
        # A column repeats its values, and its validators are most of the cost of staging.
        self.known: dict[str, dict[Any, Text]] = {name: {} for name in dataset.writable}

    def parse(self, given: Any) -> Change:
        change = Change()
        try:
            self._fill(change, given)
        except ValidationError as error:
            change.error = explain(error)
            if not change.key and isinstance(given, Mapping):  # So that its outcome says which change it was.
                with suppress(ValidationError):
                    change.key = self._key(given.get("key"))
        return change

    def _fill(self, change: Change, given: Any) -> None:
        if not isinstance(given, dict | Mapping):
            raise ValidationError('A change is an object such as {"key": 7, "values": {"price": "9.90"}}.')
        op, values = given.get("op", "update"), given.get("values")
        if op not in ("update", "create", "delete"):
            raise ValidationError(f"op must be update, create or delete, not {op!r}.")
        change.op = op
        if op != "delete":
            if not isinstance(values, dict | Mapping) or (op == "update" and not values):
                raise ValidationError("values must be an object of field names and their new values.")
            self._values(change, values)
        if not given.keys() <= PARTS:
            unknown = min(map(repr, given.keys() - PARTS))
            raise ValidationError(f"A change has no part {unknown}. Field values go inside values.")
        rights = self.dataset.registration
        if (op == "create" and not rights.allow_create) or (op == "delete" and not rights.allow_delete):
            raise ValidationError(f"Records of {self.dataset.name} may not be {op}d.")
        change.about = parse_about(given)
        change.key = self._created_key(change, given) if op == "create" else self._key(given.get("key"))
        if op == "create" and isinstance(evidence := given.get("evidence"), CheckedEvidence):
            change.source = evidence.source
        if (seen := given.get("seen")) is not None:
            change.seen = self._seen(seen)

    def _key(self, key: Any) -> str:
        if type(key) is int and self.shape.numbered and 0 <= key < 2**63:
            return str(key)
        if key is None:
            raise ValidationError("key is missing: say which record.")
        try:
            text = new_key(key) or self.shape.parse_key(key)
        except ValidationError as error:
            raise ValidationError(f"That is no key of {self.dataset.name}. {explain(error)}") from None
        if len(text) > MAX_KEY_LENGTH:
            raise ValidationError(f"A key may be at most {MAX_KEY_LENGTH} characters long.")
        return text

    def _values(self, change: Change, values: Mapping[str, Any]) -> None:
        texts = change.values
        for name, value in values.items():
            try:
                if (known := self.known.get(name)) is None:
                    texts[name] = self._key_part(change, name, value)
                elif type(value) is str or type(value) is int:
                    if (text := known.get(value)) is None:
                        text = known[value] = parse_value(self.dataset.writable[name], value)
                    texts[name] = text
                else:
                    texts[name] = parse_value(self.dataset.writable[name], value)
            except ValidationError as error:
                change.refuse(name, explain(error))

    def _key_part(self, change: Change, name: str, value: Any) -> Text:
        for column in () if self.shape.numbered else self.shape.key_columns:
            if column.name == name:
                if change.op == "create":
                    return parse_value(column, value)
                raise ValidationError("A record's key cannot be changed.")
        raise ValidationError(f"It is not a writable field. Writable: {', '.join(self.dataset.writable) or 'none'}.")

    def _seen(self, seen: Any) -> Row:
        if not isinstance(seen, Mapping):
            raise ValidationError("seen must be an object of field names and the values that were read.")
        if unknown := [name for name in seen if name not in self.dataset.columns]:
            raise ValidationError(f"seen names {unknown[0]!r}, which is not a field.")
        return {name: self.dataset.columns[name].parse(value, validate=False) for name, value in seen.items()}

    def _created_key(self, change: Change, given: Mapping[str, Any]) -> str:
        if given.get("key") is not None:
            if self.shape.numbered:
                raise ValidationError("The database numbers these records. To name a new one, give it a ref.")
            parts = self.shape.key_parts(self._key(given["key"]))
            self._values(
                change, {column.name: part for column, part in zip(self.shape.key_columns, parts, strict=True)}
            )
        if change.errors:
            raise ValidationError([f"{name}: {reason}" for name, reason in change.errors.items()])
        self._check_required(change.values)
        own = [change.values.get(column.name) for column in self.shape.key_columns]
        if all(part is not None and not part.startswith(NEW) for part in own):
            if "ref" in given:
                raise ValidationError("This record has a key of its own: refer to it by that, not by a ref.")
            return self._key(own[0] if len(own) == 1 else own)
        if (key := new_key({"ref": given.get("ref") or digest(sorted_json(change.values))})) is None:
            raise ValidationError("ref must be a short line of text.")
        return key

    def _check_required(self, values: Row) -> None:
        """Only what the caller could give. The model's own save() may well fill in the rest."""
        keys = [] if self.shape.numbered else self.shape.key_columns
        missing = [
            column.name
            for column in [*keys, *self.dataset.writable.values()]
            if column.name not in values and not column.many and _needs_value(column.field)
        ]
        if missing:
            raise ValidationError(f"A new record needs a value for {', '.join(missing)}.")


def _needs_value(field: Any) -> bool:
    return not (field.blank or field.null or field.has_default() or field.has_db_default())


def parse_typed(dataset: BoundDataset, values: Mapping[str, Any]) -> Row:
    """Values that a person typed, checked like staged ones. Raises InvalidInput."""
    texts = {}
    for name, value in values.items():
        if (column := dataset.writable.get(name)) is None:
            raise InvalidInput(f"{name} is not a writable field of {dataset.name}.")
        try:
            texts[name] = column.parse(value)
        except ValidationError as error:
            raise InvalidInput(f"{name}: {explain(error)}") from None
        if named := set(column.targets(texts[name])):
            visible = ownership.present(column, named, ownership.choices_for(column, dataset.organization))
            if missing := named - visible:
                kind = column.field.related_model._meta.verbose_name
                raise InvalidInput(f"{name}: There is no {kind} with the key {min(missing)!r}.")
    return texts
