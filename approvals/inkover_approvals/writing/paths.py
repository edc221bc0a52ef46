"""Whether a model has code of its own that a write must run. If it has none, set-based SQL gives the same rows."""

from typing import Any

from django.conf import settings
from django.db import models, router
from django.db.models import signals
from simple_history import signals as history_signals
from simple_history.models import HistoricalRecords

from inkover_staging.columns import ManyColumn
from inkover_staging.shapes import Shape

HOOKS = frozenset(["__init__", "__setattr__", "from_db", "save", "save_base", "clean", "_save_table", "_do_update"])
HISTORY_FIELDS = {"history_id", "history_date", "history_change_reason", "history_type", "history_user"}


def _ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("inkover_approvals.")


def _receivers(signal: Any, sender: Any) -> list[Any]:
    return [receiver for kind in signal._live_receivers(sender) for receiver in kind if not _ours(receiver)]


def _overrides(model: Any, names: frozenset[str]) -> bool:
    return any(
        not _ours(vars(ancestor)[name])
        for ancestor in model.__mro__
        if ancestor not in models.Model.__mro__
        for name in names & vars(ancestor).keys()
    )


def _keeper(receiver: Any) -> HistoricalRecords | None:
    owner = getattr(receiver, "__self__", None)
    return owner if isinstance(owner, HistoricalRecords) else None


def histories(model: Any) -> list[tuple[HistoricalRecords, Any]]:
    """What would write django-simple-history rows for a save() of this model, each with the rows' model."""
    keepers = filter(None, map(_keeper, _receivers(signals.post_save, model)))
    enabled = getattr(settings, "SIMPLE_HISTORY_ENABLED", True)
    return [(keeper, getattr(model, keeper.manager_name).model) for keeper in keepers if enabled]


def is_stock_history(history: Any) -> bool:
    """Whether a history row is nothing but a copy of the record, with a date, a user and a reason."""
    tracked = {field.name for field in history.tracked_fields}
    listened = (history_signals.pre_create_historical_record, history_signals.post_create_historical_record)
    return (
        {field.name for field in history._meta.concrete_fields} == tracked | HISTORY_FIELDS
        and isinstance(history._meta.pk, models.AutoField)
        and not getattr(history, "_history_m2m_fields", None)
        and not hasattr(history.instance_type, "_history_date")
        and not history.instance_type._meta.concrete_model._meta.parents
        and router.db_for_write(history) == router.db_for_write(history.instance_type)
        and not _overrides(history, HOOKS)
        and not any(_receivers(signal, history) for signal in (*listened, signals.pre_save, signals.post_save))
    )


def is_plain(shape: Shape) -> bool:
    model: Any = shape.model
    links = [column for column in shape.columns.values() if isinstance(column, ManyColumn)]
    return not (
        _overrides(model, HOOKS)
        or model._meta.concrete_model._meta.parents
        or model._meta.order_with_respect_to
        or any(_receivers(signal, model) for signal in (signals.pre_save, signals.pre_init, signals.post_init))
        or any(type(_keeper(receiver)) is not HistoricalRecords for receiver in _receivers(signals.post_save, model))
        or not all(is_stock_history(history) for _, history in histories(model))
        or any(not type(field).pre_save.__module__.startswith("django.") for field in model._meta.concrete_fields)
        or any(_receivers(signals.m2m_changed, link.through) or link.field.remote_field.symmetrical for link in links)
    )


def is_deleted_unwatched(model: Any) -> bool:
    """Whether nothing but a stock history row follows from deleting one of its records."""
    keepers = [_keeper(r) for signal in (signals.pre_delete, signals.post_delete) for r in _receivers(signal, model)]
    return (
        not model._meta.concrete_model._meta.parents
        and all(
            keeper and type(keeper) is HistoricalRecords and not keeper.cascade_delete_history for keeper in keepers
        )
        and all(is_stock_history(history) for _, history in histories(model))
    )


def has_own_delete(shape: Shape) -> bool:
    return _overrides(shape.model, frozenset(["delete"]))


def runs_host_code(shape: Shape, op: str) -> bool:
    return not is_plain(shape) or (op == "remove" and (has_own_delete(shape) or not is_deleted_unwatched(shape.model)))
