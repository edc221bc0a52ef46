"""What any page needs in order to show items with their buttons."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse

from inkover_approvals.desk.scope import Scope
from inkover_staging.admin.pages import holds
from inkover_staging.models import Role, Verb

UNDOABLE = (Verb.APPROVE, Verb.CORRECT, Verb.REJECT)
# What each tab calls approving and rejecting.
WORDS = {"stale": ("Apply anyway", "Reject"), "overruled": ("Take", "Keep answer")}


def controls(request: HttpRequest, scope: Scope) -> dict[str, Any]:
    approve, reject = WORDS.get(scope.status, ("Approve", "Reject"))
    reviews = holds(request, scope.organization.pk, Role.REVIEWER)
    mine = scope.organization.decisions.filter(actor=request.user.pk).exclude(verb__in=[Verb.EDIT, Verb.RELEASE])
    last = mine.order_by("-tick").values_list("pk", "verb").first()
    return {
        "scope": scope,
        "organization": scope.organization,
        "filters": urlencode({name: value for name, value in scope.filters.items() if name != "after"}),
        "reviews": reviews,
        "can_decide": reviews and scope.is_open,
        "approve": approve,
        "reject": reject,
        "undo": reverse("admin:inkover_undo", args=[last[0]]) if last and last[1] in UNDOABLE else "",
    }
