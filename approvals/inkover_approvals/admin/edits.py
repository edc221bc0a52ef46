"""The page on which a person confirms the edits that they made to an export."""

import json

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from inkover_approvals.approve import confirm_edits
from inkover_approvals.desk import deciding, values
from inkover_approvals.desk.items import pairs_html
from inkover_staging import changesets
from inkover_staging.admin.pages import PageAdmin, attempt
from inkover_staging.models import OPEN, Op, Proposal
from inkover_staging.tables.updating import holds_edits

SHOWN = 200


class EditsPage(PageAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [self.url("<int:pk>/edits/", self.edits_view, "inkover_edits"), *super().get_urls()]

    def edits_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not holds_edits(changeset := self.find(request, pk)):
            raise Http404
        if request.method == "POST":
            if (receipt := attempt(request, confirm_edits, changeset)) is None or receipt.decision is None:
                return redirect("admin:inkover_edits", pk)
            (messages.warning if deciding.troubled(receipt) else messages.success)(request, deciding.in_words(receipt))
            return redirect("admin:inkover_receipt", receipt.decision.pk)
        counts, waiting = changesets.counts(changeset), changeset.proposals.filter(status__in=OPEN)
        context = {
            "changeset": changeset,
            "proposals": [(proposal, *_sides(proposal)) for proposal in waiting.order_by("pk")[:SHOWN]],
            "total": sum(counts.get(status, 0) for status in OPEN),
            "deletes": waiting.filter(op="delete").count(),
            "mine": changeset.actor_id == request.user.pk,
            "four_eyes": changeset.tallies.filter(
                dataset_number__in=changeset.organization.datasets.filter(four_eyes=True).values("pk")
            ).exists(),
        }
        return self.render(request, "inkover/edits", "Confirm your edits", **context)


def _sides(proposal: Proposal) -> tuple[str, str]:
    if proposal.op == Op.CREATE:
        return "", pairs_html([(name, text) for name, text in json.loads(proposal.value or "{}").items() if text])
    return values.diff(proposal.seen, proposal.value) if proposal.op == Op.UPDATE else ("", "")
