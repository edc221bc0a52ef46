"""One exact text form for each kind of value.

Proposals and the ledger hold values in this form, so equal values are equal strings and every value comes back whole.
None never reaches a codec: it stays None.
"""

import base64
import datetime
import json
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import connection, models
from django.utils import timezone
from django.utils.duration import duration_iso_string

BOTH, POSTGRES = ("postgresql", "sqlite"), ("postgresql",)
SQLITE_DIGITS = 15
STORED = "stored:"


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Any], str] | None  # None where the value is its own text form.
    decode: Callable[[str], Any]
    accept: Callable[[Any], Any]  # Turns input into a value, or raises. It never rounds or guesses.
    literal_on: tuple[str, ...] = ()  # The databases that read the text form as it is.
    native_in_json: bool = False
    json_type: str | None = "string"
    stored_as_is: bool = True  # Else the field or the database may respell a value, so a write is read back.


def _only(*types: type, called: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
            raise ValidationError(f"Expected {called}, not {type(value).__name__}.")
        return value

    return check


_scalar_text = _only(str, int, float, Decimal, uuid.UUID, called="text")
_number = _only(str, int, float, Decimal, called="a number")


def _text(value: Any) -> str:
    text = value if type(value) is str else str(_scalar_text(value))
    if "\0" in text:
        raise ValidationError("Text cannot hold a NUL character.")
    if not text.isascii():
        text.encode()  # Raises for half of a surrogate pair, which no database stores.
    return text


def _integer(value: Any) -> int:
    if type(value) is int:
        return value
    try:
        number = Decimal(str(_number(value)))
        if number.adjusted() < 40 and number == number.to_integral_value():
            return int(number)
    except ArithmeticError:
        pass
    raise ValidationError(f"“{value}” is not a whole number.")


def _boolean(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false", "1", "0"):
        raise ValidationError(f"“{value}” must be true or false.")
    return word in ("true", "1")


def _float(field: models.FloatField) -> Codec:
    def accept(value: Any) -> float:
        if not math.isfinite(number := field.to_python(_number(value))):
            raise ValidationError(f"“{value}” is not a finite number.")
        return number + 0.0  # No negative zero.

    return Codec(repr, float, accept, POSTGRES, native_in_json=True, json_type="number")


def _decimal(field: models.DecimalField) -> Codec:
    step, context = Decimal(1).scaleb(-field.decimal_places), Context(prec=field.max_digits + 1)
    short = field.max_digits <= SQLITE_DIGITS

    def accept(value: Any) -> Decimal:
        try:
            number = Decimal(value if type(value) is str else str(_number(value)))
            if not number.is_finite():
                raise ArithmeticError
        except ArithmeticError:
            raise ValidationError(f"“{value}” is not a decimal number.") from None
        if number.adjusted() >= field.max_digits - field.decimal_places and number:
            return number  # Too long: the field's own validator says by how much.
        if (exact := number.quantize(step, context=context)) != number:
            return number
        if not short and connection.vendor == "sqlite" and Context(prec=SQLITE_DIGITS).plus(exact) != exact:
            raise ValidationError(f"SQLite keeps only {SQLITE_DIGITS} significant digits of a number.")
        return exact or exact.copy_abs()

    return Codec("{:f}".format, Decimal, accept, BOTH)


def _datetime(field: models.DateTimeField) -> Codec:
    given = _only(str, datetime.datetime, called="a date and time")

    def accept(value: Any) -> datetime.datetime:
        moment, zone = field.to_python(given(value)), timezone.get_default_timezone()
        if settings.USE_TZ:
            return (moment if moment.tzinfo else timezone.make_aware(moment, zone)).astimezone(datetime.UTC)
        return timezone.make_naive(moment, zone) if moment.tzinfo else moment

    def encode(moment: datetime.datetime) -> str:
        return (moment.astimezone(datetime.UTC) if moment.tzinfo else moment).isoformat()

    return Codec(encode, datetime.datetime.fromisoformat, accept, POSTGRES)


def _json_number(text: str) -> float | int:
    """PostgreSQL spells a large float out, after which it reads as a whole number."""
    number = float(text) + 0.0
    return int(Decimal(text)) if abs(number) >= 1e16 else number


def _json(field: models.JSONField) -> Codec:
    """Encodes the JSON's own text, which alone tells JSON's null from the database's NULL."""

    def encode(text: str) -> str:
        return json.dumps(json.loads(text, parse_float=_json_number), sort_keys=True, ensure_ascii=False)

    def accept(value: Any) -> Any:
        text = json.dumps(value, cls=field.encoder, allow_nan=False, ensure_ascii=False)
        _text(text.replace("\\\\", "").replace("\\u0000", "\0"))
        return value

    return Codec(encode, lambda text: json.loads(text, cls=field.decoder), accept, BOTH, True, None)


def _binary(value: Any) -> bytes:
    value = _only(str, bytes, bytearray, memoryview, called="bytes or base64 text")(value)
    return base64.b64decode(value, validate=True) if isinstance(value, str) else bytes(value)


def _array(field: Any) -> Codec:
    item, given = codec_for(field.base_field), _only(list, tuple, called="a list")

    def accept(values: Any) -> list[Any]:
        return [None if value is None else item.accept(value) for value in given(values)]

    return Codec(partial(_serialized, field), field.to_python, accept, (), True, "array", stored_as_is=False)


def _serialized(field: Any, value: Any) -> str:
    return str(field.value_to_string(SimpleNamespace(**{getattr(field, "attname", "value"): value})))


def _custom(field: Any) -> Codec:
    """Any other field. A value goes as `dumpdata` spells it if `to_python` reads that back, else as it is stored."""
    parses = not type(field).to_python.__module__.startswith("django.db.")

    def reads_back(text: str, value: Any) -> bool:
        try:
            again = field.to_python(text)
            return not text.startswith(STORED) and (again == value or _stored(field, again) == _stored(field, value))
        except Exception:
            return False

    def encode(value: Any) -> str:
        text = _serialized(field, value)
        return text if reads_back(text, value) else STORED + _stored(field, value)

    def decode(text: str) -> Any:
        if not text.startswith(STORED):
            return field.to_python(text)
        stored = _plain_codec(field).decode(text.removeprefix(STORED))
        return field.from_db_value(stored, None, connection) if hasattr(field, "from_db_value") else stored

    def accept(value: Any) -> Any:
        if isinstance(value, str) and value.startswith(STORED):
            return decode(value)
        return field.to_python(value) if parses else value

    return Codec(encode, decode, accept, json_type=None, stored_as_is=False)


def _stored(field: Any, value: Any) -> str:
    return (_plain_codec(field).encode or str)(field.get_prep_value(value))


@cache
def _plain_codec(field: Any) -> Codec:
    """The codec of the standard field that stores this one."""
    kind: Any = getattr(models, field.get_internal_type(), models.TextField)
    digits = {name: getattr(field, name) for name in ("max_digits", "decimal_places") if kind is models.DecimalField}
    return codec_for(kind(**digits))


def codec_for(field: Any) -> Codec:
    def parsed(*types: type, called: str) -> Callable[[Any], Any]:
        given = _only(str, *types, called=called)
        return lambda value: field.to_python(given(value))

    if isinstance(field, models.JSONField):
        return _json(field)
    if field.get_internal_type() == "ArrayField":
        return _array(field)
    if hasattr(field, "from_db_value"):
        return _custom(field)
    match field:
        case models.CharField() | models.TextField() | models.FileField() | models.FilePathField():
            stock = type(field).__module__.startswith("django.")
            return Codec(None, str, _text, BOTH if stock else (), stored_as_is=stock)
        case models.BooleanField():
            return Codec(json.dumps, "true".__eq__, _boolean, POSTGRES, native_in_json=True, json_type="boolean")
        case models.IntegerField():
            return Codec(str, int, _integer, BOTH, native_in_json=True, json_type="integer")
        case models.FloatField():
            return _float(field)
        case models.DecimalField():
            return _decimal(field)
        case models.DateTimeField():
            return _datetime(field)
        case models.DateField():
            return Codec(str, datetime.date.fromisoformat, parsed(datetime.date, called="a date"), BOTH)
        case models.TimeField():
            return Codec(str, datetime.time.fromisoformat, parsed(datetime.time, called="a time"), BOTH)
        case models.DurationField():
            return Codec(duration_iso_string, field.to_python, parsed(datetime.timedelta, called="a duration"))
        case models.UUIDField():
            return Codec(str, uuid.UUID, parsed(uuid.UUID, called="a UUID"), POSTGRES)
        case models.BinaryField():
            return Codec(lambda value: base64.b64encode(value).decode(), base64.b64decode, _binary)
        case models.GenericIPAddressField():
            return Codec(field.to_python, str, parsed(called="an IP address"), stored_as_is=False)
    return _custom(field)
