"""What any page needs in order to show items with their buttons."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from inkover_approvals.desk.scope import Scope
from inkover_staging.admin.pages import holds
from inkover_staging.models import Role, Verb

UNDOABLE = (Verb.APPROVE, Verb.CORRECT, Verb.REJECT)
# A stray key must not undo last week's work.
RECENT = timedelta(minutes=15)
# What each tab calls approving and rejecting.
WORDS = {"stale": ("Apply anyway", "Reject"), "overruled": ("Take", "Keep answer")}


def controls(request: HttpRequest, scope: Scope) -> dict[str, Any]:
    approve, reject = WORDS.get(scope.status, ("Approve", "Reject"))
    reviews = holds(request, scope.organization.pk, Role.REVIEWER)
    mine = scope.organization.decisions.filter(actor=request.user.pk).exclude(verb__in=[Verb.EDIT, Verb.RELEASE])
    last = mine.order_by("-tick").values_list("pk", "verb", "at").first()
    undoable = last and last[1] in UNDOABLE and timezone.now() - last[2] < RECENT
    return {
        "scope": scope,
        "organization": scope.organization,
        "filters": urlencode({name: value for name, value in scope.filters.items() if name != "after"}),
        "reviews": reviews,
        "can_decide": reviews and scope.is_open,
        "approve": approve,
        "reject": reject,
        "undo": reverse("admin:inkover_undo", args=[last[0]]) if last and undoable else "",
    }
