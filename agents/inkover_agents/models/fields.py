import json
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

# Money is counted in millionths of a US dollar, so that sums in SQL are exact.
MICRO = 1_000_000


class VerbatimJSONField(models.TextField):
    """JSON that comes back as it went in. PostgreSQL's jsonb reorders keys, which a model can tell, and refuses NUL."""

    # The types that django-stubs gives to its values.
    _pyi_private_set_type: Any
    _pyi_private_get_type: Any
    _pyi_lookup_exact_type: Any

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)

    def to_python(self, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Any) -> str | None:
        """Half a surrogate pair becomes "?" and NaN becomes null, since no page or REST answer could hold them."""
        if value is None:
            return None
        try:
            text = json.dumps(value, cls=DjangoJSONEncoder, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        except ValueError:
            finite = json.loads(json.dumps(value, cls=DjangoJSONEncoder), parse_constant=lambda name: None)
            text = json.dumps(finite, separators=(",", ":"), ensure_ascii=False)
        return text.encode(errors="replace").decode()

    def value_to_string(self, obj: models.Model) -> str:
        return self.get_prep_value(self.value_from_object(obj)) or "null"
