from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from inkover_approvals.desk import overview
from inkover_approvals.models import Overview
from inkover_staging.admin.pages import PageAdmin, chosen_organization
from inkover_staging.admin.panels import PANELS


def home(request: HttpRequest) -> dict[str, Any]:
    organization, mine = chosen_organization(request)
    return {
        "organization": organization,
        "organizations": mine,
        "panels": [panel(request, organization) for panel in PANELS],
        **overview.waiting(organization, request.user),
        **overview.plot(organization),
    }


@admin.register(Overview)
class OverviewAdmin(PageAdmin):
    """Home, for a host that has an index page of its own."""

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("", self.home_view, name) for name in ("inkover_home", "inkover_approvals_overview_changelist")
        ]

    def home_view(self, request: HttpRequest) -> HttpResponse:
        return self.render(request, "inkover/overview", "Overview", **home(request))
