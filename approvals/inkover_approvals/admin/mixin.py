"""For a host's own ModelAdmin."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest
from django.template.loader import render_to_string, select_template
from django.utils.crypto import salted_hmac

from inkover_approvals.desk.controls import controls
from inkover_approvals.desk.items import Listing
from inkover_approvals.desk.scope import Scope
from inkover_staging import access, ownership, sql
from inkover_staging.models import Status
from inkover_staging.shapes import shape_of

VERSION = "_inkover_version"
OUTDATED = (
    "This record has changed since you opened this form, so nothing was saved: it would have undone that change. "
    "Open the record again, and repeat your edit."
)


def version_of(record: Any, *, lock: bool = False) -> str:
    """Stands for the record's stored values, however they were written. It is keyed, since some may be hidden."""
    shape = shape_of(type(record))
    row = shape.read([shape.key_of(record.pk)], within=shape.locked() if lock else None)
    return salted_hmac(__name__, sql.dumps(row), algorithm="sha256").hexdigest()


class ReviewMixin(admin.ModelAdmin):
    """Shows a record's open proposals on its change form, and refuses a form that is older than the record."""

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """The version is read first. A write in between then refuses the form, and is never overwritten."""
        if (record := super().get_object(request, object_id, from_field)) is None:
            return None
        lock = request.method == "POST" and transaction.get_connection().in_atomic_block
        vars(request)[VERSION] = version_of(record, lock=lock)
        return super().get_object(request, object_id, from_field)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        if obj is None or request.method != "POST" or request.POST.get(VERSION) == vars(request).get(VERSION):
            return form

        class Outdated(form):
            def clean(self) -> Any:
                raise forms.ValidationError(OUTDATED, code="outdated")

        return Outdated

    def render_change_form(
        self,
        request: HttpRequest,
        context: dict[str, Any],
        add: bool = False,
        change: bool = False,
        form_url: str = "",
        obj: Any = None,
    ) -> Any:
        response: Any = super().render_change_form(request, context, add, change, form_url, obj)
        if obj is not None and not add:
            own = response.template_name
            response.template_name = "admin/inkover/change_form.html"
            response.context_data |= {
                "inkover_parent": select_template([own] if isinstance(own, str) else own),
                "inkover_version": request.POST.get(VERSION, "") if request.POST else vars(request)[VERSION],
                "inkover_proposals": _proposals(request, obj),
            }
        return response


def _proposals(request: HttpRequest, record: Any) -> str:
    shape = shape_of(type(record))
    key = shape.key_of(record.pk)
    organization = ownership.owner_of(shape, key)
    if organization is None or access.role_of(request.user, organization.pk) is None:
        return ""
    scope, stale = (Scope(organization, {"key": key, "status": status}) for status in (Status.PENDING, Status.STALE))
    mine = {pk for pk, dataset in scope.datasets.items() if dataset and dataset.shape.table == shape.table}
    pending, outdated = (
        s.proposals([b for b in s.buckets if b.dataset in mine]).order_by("pk") for s in (scope, stale)
    )
    cards, stale_count = Listing(scope, list(pending)).cards(), outdated.count()
    if not cards and not stale_count:
        return ""
    for card in cards:
        card.title, card.context = "Waiting for review", ""
    context = {"cards": cards, "stale": stale_count, **controls(request, scope)}
    return render_to_string("admin/inkover/pending.html", context, request)
