"""Noticing what a person changes through the host's own pages, which makes it their answer.

Only a save() inside a request by a staff user or a member is followed; any other costs one look at a context variable.
It takes no lock but the record's own, so a host's page never waits for a decision about other records.
"""

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from functools import wraps
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, router, transaction
from django.db.models import Model
from django.db.models.signals import m2m_changed
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

from inkover_approvals.acts import EVENTS
from inkover_approvals.cells import Draft
from inkover_approvals.entries import Appender
from inkover_approvals.writing.author import current_author
from inkover_audit.log import Actor, attribution
from inkover_staging import access, ledger, ownership, sql, statuses
from inkover_staging.columns import ManyColumn
from inkover_staging.models import Decision, LedgerEntry, Organization, Status, Verb
from inkover_staging.registry import Registration
from inkover_staging.shapes import Row, Shape, root_of, shape_of
from inkover_staging.unapplied import unapplied

MIDDLEWARE = f"{__name__}.middleware"

_request: ContextVar[HttpRequest | None] = ContextVar("inkover_request", default=None)


@sync_and_async_middleware
def middleware(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def handle(request: HttpRequest) -> Any:
        token = _request.set(request)
        try:
            return get_response(request)
        finally:
            _request.reset(token)

    async def handle_async(request: HttpRequest) -> Awaitable[Any]:
        token = _request.set(request)
        try:
            return await get_response(request)
        finally:
            _request.reset(token)

    return handle_async if iscoroutinefunction(get_response) else handle


def _person() -> Actor | None:
    """Asked only at a save, so that a user whom the view itself authenticates, as in DRF, counts too."""
    user = None if current_author() else getattr(_request.get(), "user", None)
    if user is None or not user.is_authenticated or not user.is_active:
        return None
    return user if getattr(user, "is_staff", False) or access.organizations_of(user).exists() else None


def follow(*, registration: Registration, **kwargs: Any) -> None:
    """Follow every model that writes this dataset's rows: its proxies, parents and children too."""
    root = root_of(registration.model)
    for model in apps.get_models():
        if root_of(model) is root and not hasattr(vars(model).get("save"), "inkover_follows"):
            _wrap_save(model)
            for column in shape_of(model).columns.values():
                if isinstance(column, ManyColumn):
                    m2m_changed.connect(_links_changed, sender=column.through)


def _wrap_save(model: Any) -> None:
    """Signals would not do: the ledger entry must share the row's transaction, and see it before save() alters it."""
    own = vars(model).get("save")

    def save(self: Model, *args: Any, **kwargs: Any) -> Any:
        def plain() -> Any:
            return own(self, *args, **kwargs) if own else super(model, self).save(*args, **kwargs)

        if _request.get() is None or not self._is_pk_set() or vars(self._state).get("inkover_saving"):  # type: ignore[attr-defined]
            return plain()
        elsewhere = (kwargs.get("using") or router.db_for_write(type(self), instance=self)) != DEFAULT_DB_ALIAS
        vars(self._state)["inkover_saving"] = True
        try:
            return plain() if elsewhere or (person := _person()) is None else _save_as(person, self, plain)
        finally:
            del vars(self._state)["inkover_saving"]

    wrapper: Any = wraps(own)(save) if own else save
    wrapper.inkover_follows = wrapper.alters_data = True
    model.save = wrapper


def _save_as(person: Actor, instance: Model, save: Callable[[], Any]) -> Any:
    shape, hidden = shape_of(type(instance)), ownership.hidden_in(type(instance))
    names = [name for name, column in shape.columns.items() if name not in hidden and not column.many]
    key = shape.parse_key(instance.pk)
    with transaction.atomic():
        before = shape.read([key], names, within=shape.locked()).get(key)
        untouched = {name for name in names if before and _holds(instance, shape, name, before)}
        result = save()
        if before and (after := shape.read([key], names).get(key)):
            _record(person, shape, key, before, after, derived=untouched)
        elif not before and LedgerEntry.objects.filter(table__label=shape.table, key=key).exists():
            # It has the key of a record that is gone, and must not be taken for that one.
            _record(person, shape, key, {ledger.EXISTS: None}, {ledger.EXISTS: ledger.PRESENT}, derived=[ledger.EXISTS])
    return result


def _holds(instance: Model, shape: Shape, name: str, row: Row) -> bool:
    column = shape.columns[name]
    return vars(instance).get(column.field.attname, stored := column.decode(row[name])) == stored


def _links_changed(
    *, sender: Any, instance: Model, action: str, reverse: bool, model: Any, pk_set: Any, **kwargs: Any
) -> None:
    if _request.get() is None or kwargs["using"] != DEFAULT_DB_ALIAS or (person := _person()) is None:
        return
    shape = shape_of(model if reverse else type(instance))
    column = next(c for c in shape.columns.values() if isinstance(c, ManyColumn) and c.through is sender)
    if column.name in ownership.hidden_in(shape.model):
        return
    if action.startswith("pre_"):
        if reverse and pk_set is None:
            pk_set = sender.objects.filter(**{column.item.field.name: instance}).values_list(
                column.owner.selected, flat=True
            )
        keys = [shape.parse_key(pk) for pk in (pk_set if reverse else [instance.pk])]
        vars(instance._state)["inkover_links"] = shape.read(keys, [column.name], within=shape.locked())
    else:
        before = vars(instance._state).pop("inkover_links", {})
        for key, after in shape.read(before, [column.name]).items():
            _record(person, shape, key, before[key], after)


def _record(person: Actor, shape: Shape, key: str, before: Row, after: Row, derived: Iterable[str] = ()) -> None:
    changed = {name: text for name, text in after.items() if text != before[name]}
    organization = ownership.owner_of(shape, key) if changed else None
    if organization is None or not (getattr(person, "is_staff", False) or access.role_of(person, organization.pk)):
        return
    decision = Decision.objects.create(
        organization=organization, verb=Verb.EDIT, tick=organization.clock, **attribution(person)
    )
    appender = Appender(decision.pk, sql.Backlog())
    draft = Draft(appender.heads(shape, [key]).get(key, ledger.NO_HEAD))
    for name, text in changed.items():
        draft.write(name, before[name], text, ledger.DERIVED if name in derived else ledger.EDITED)
    appender.add(shape, key, draft)
    appender.backlog.catch_up()
    about = {"model": shape.label, "key": key, "fields": list(changed)}
    EVENTS[Verb.EDIT].record(decision, actor=person, organization_id=organization.pk, decision=decision.pk, **about)
    table = appender.table_id(shape.table)
    transaction.on_commit(lambda: _catch_up(organization, table, key, changed, decision), robust=True)


def _catch_up(organization: Organization, table_id: int, key: str, changed: Row, decision: Decision) -> None:
    """Tell the queue, unless a decision is under way. Either way, approving would find the values stale."""
    with transaction.atomic():
        if Organization.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=organization.pk):
            turn_stale(table_id, key, changed, decision)


def turn_stale(table_id: int, key: str, changed: Row, decision: Decision) -> None:
    waiting = unapplied(table_id, [key], "id, field, seen", "op = 'update' AND status = 'pending'")
    note = f"{decision.actor_name} changed the value after it was read."
    stale = [(changed[name], note, pk) for pk, name, seen in waiting if changed.get(name, seen) != seen]
    statuses.move([row[-1] for row in stale], Status.STALE, decision=decision)
    statuses.annotate(["found", "note"], stale)
