"""This app's share of the overview: what runs, what failed, what it cost, and the stop switch."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from inkover_agents import budgets
from inkover_agents.models import ACTIVE, Agent, Budget, Run, RunStatus, Spend, Switch
from inkover_agents.models.fields import MICRO
from inkover_staging import access
from inkover_staging.admin.panels import panel
from inkover_staging.models import Organization, Role

LISTED = 5


@panel
def runs_panel(request: HttpRequest, organization: Organization) -> dict[str, Any]:
    runs = (
        Run.objects.filter(organization=organization).select_related("agent").defer("input", "output").order_by("-pk")
    )
    failed = runs.filter(status=RunStatus.FAILED, finished_at__gt=timezone.now() - timedelta(days=7))
    budget = Budget.objects.filter(organization=organization).first() or Budget()
    spend = Spend.objects.filter(organization=organization, day=budgets.today()).first() or Spend()
    switches = Switch.objects.filter(Q(organization=None) | Q(organization=organization), agent=None)
    role = access.role_of(request.user, organization.pk)
    return {
        **{place: f"admin/inkover_agents/overview/{place}.html" for place in ("actions", "notices", "cards")},
        "running": runs.filter(status__in=ACTIVE)[:LISTED],
        "failed": failed.exclude(agent__name=Agent.STAND_IN)[:LISTED],
        "tokens": spend.tokens,
        "most_tokens": budget.tokens,
        "cost": spend.micros / MICRO,
        "most_cost": None if budget.micros is None else budget.micros / MICRO,
        "switches": list(switches),
        "can_stop": role != Role.VIEWER,
        "owns": role == Role.OWNER,
    }
