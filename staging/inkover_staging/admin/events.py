"""The audit log's pages. They are here because only this app knows who belongs to an organization."""

import json
from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.text import Truncator

from inkover_audit.log import LABELS
from inkover_audit.models import Event
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import PageAdmin, spelled
from inkover_staging.tables import formulas
from inkover_staging.tables.downloads import stream_csv

BATCH = 2000
COLUMNS = ("id", "at", "organization_id", "actor_name", "name", "subject_type", "subject_id", "subject_name", "data")


class KindFilter(admin.SimpleListFilter):
    title, parameter_name = "event", "event"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return sorted(LABELS.items(), key=lambda pair: pair[1])

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(name=self.value()) if self.value() else queryset


class DateFilter(admin.DateFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = "date"


class OrganizationFilter(admin.SimpleListFilter):
    title, parameter_name = "organization", "org"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        mine = list(organizations(request).order_by("name").values_list("slug", "name"))
        return mine if len(mine) > 1 else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        chosen = organizations(request).filter(slug=self.value()).values("pk")
        return queryset.filter(organization_id__in=chosen) if self.value() else queryset


@admin.register(Event)
class EventAdmin(PageAdmin):
    list_display = ["when", "who", "what", "subject", "details"]
    list_filter = [OrganizationFilter, ("at", DateFilter), KindFilter]
    search_fields = ["actor_name", "name", "subject_name", "data"]
    ordering = ["-pk"]
    change_list_template = "admin/inkover/events.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """What concerns every organization is for superusers."""
        mine = Q(organization_id__in=organizations(request).values("pk"))
        return Event.objects.filter(Q() if getattr(request.user, "is_superuser", False) else mine)

    @admin.display(ordering="pk")
    def when(self, event: Event) -> str:
        return spelled(event.at)

    def who(self, event: Event) -> str:
        return event.actor_name

    def what(self, event: Event) -> str:
        return LABELS.get(event.name, event.name)

    def subject(self, event: Event) -> str:
        return Truncator("Erased" if event.subject_name is None else event.subject_name).chars(60)

    def details(self, event: Event) -> str:
        if event.data is None:
            return "Erased"
        told = (f"{name}: {value}" for name, value in event.data.items() if value and not isinstance(value, list))
        return Truncator(", ".join(told)[:200]).chars(100)

    def get_urls(self) -> list[URLPattern]:
        return [self.url("export/", self.export_view, "inkover_events_export"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": "Audit log"})

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        event = self.find(request, object_id)
        data = "Erased." if event.data is None else json.dumps(event.data, indent=2, ensure_ascii=False)
        return self.render(request, "inkover/event", self.what(event), event=event, data=data)

    history_view = change_view

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        """Every event that the list's search and filters match, oldest first."""
        try:
            chunks = _as_csv(self.get_changelist_instance(request).queryset)
        except IncorrectLookupParameters:
            return redirect("admin:inkover_audit_event_changelist")
        return stream_csv(request, chunks, "audit-log.csv")


def _as_csv(events: QuerySet[Any]) -> Iterator[str]:
    yield formulas.csv_lines([list(COLUMNS)])
    last = 0
    while rows := list(events.filter(pk__gt=last).order_by("pk").values_list(*COLUMNS)[:BATCH]):
        last = rows[-1][0]
        yield formulas.csv_lines(
            [str(pk), at.isoformat(), *(str(part or "") for part in parts), json.dumps(data, ensure_ascii=False)]
            for pk, at, *parts, data in rows
        )
