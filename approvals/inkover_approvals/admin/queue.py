from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse

from inkover_approvals import jobs
from inkover_approvals.admin.replies import reply, replying
from inkover_approvals.desk import deciding, groups, paging, sources, spotchecks
from inkover_approvals.desk.controls import controls
from inkover_approvals.desk.items import Listing, run_url
from inkover_approvals.desk.names import changeset_label
from inkover_approvals.desk.scope import CONFIDENCE, SORTS, Scope
from inkover_approvals.models import Job, Queue, SpotCheck
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import PageAdmin, attempt, chosen_organization
from inkover_staging.errors import InvalidInput
from inkover_staging.models import OPEN, Changeset, Decision, Organization, Proposal, Status

TABS = {"pending": "To review", "stale": "Stale", "overruled": "Disagreements"}


@admin.register(Queue)
class QueueAdmin(PageAdmin):
    organization_path = "changeset__organization"

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("", self.queue_view, "inkover_queue"),
            self.url("", self.queue_view, "inkover_approvals_queue_changelist"),
            self.url("decide/", self.decide_view, "inkover_decide", post=True),
            self.url("editor/", self.editor_view, "inkover_editor"),
            self.url("unverified/", self.unverified_view, "inkover_unverified"),
            self.url("<int:pk>/text/", self.text_view, "inkover_proposal_text"),
            self.url("decisions/<int:pk>/undo/", self.undo_view, "inkover_undo", post=True),
            self.url("jobs/<int:pk>/", self.job_view, "inkover_job"),
            self.url("spot-check/<int:pk>/", self.draw_view, "inkover_spot_check", post=True),
        ]

    def queue_view(self, request: HttpRequest) -> HttpResponse:
        organization, mine = chosen_organization(request)
        try:
            changeset = _changeset(request)
            scope = Scope(changeset.organization if changeset else organization, request.GET)
            grouped = scope.filters.get("view") == "groups" and scope.status == Status.PENDING and not scope.check
            listing = _groups(scope) if grouped else _records(scope)
        except InvalidInput as error:
            messages.error(request, str(error))
            return redirect("admin:inkover_queue")
        return self.render(
            request,
            "inkover/queue",
            "Spot check" if scope.check else "Queue",
            **listing,
            **controls(request, scope),
            **_filters(scope),
            **_summary(scope),
            grouped=grouped,
            changeset=changeset,
            run_url=changeset and run_url(changeset),
            organizations=mine,
            sizes=spotchecks.SIZES,
        )

    @replying
    def decide_view(self, request: HttpRequest) -> dict[str, Any]:
        scope = _scope(request, request.POST)
        if scope.check and "rest" in request.POST:
            return reply(spotchecks.decide_rest(scope.check, request.POST, actor=request.user))
        before = scope.tallied()
        answer = reply(deciding.decide(scope, request.POST, request.user))
        if scope.check:
            spotchecks.record(scope.check, actor=request.user)
        now = Scope(scope.organization, scope.filters, scope.token)
        answer["counts"] = {status: now.tallied(status) for status in TABS}
        answer["gone"] = max(before - now.tallied(), 0)
        if scope.check:
            context = {"can_decide": True, **_summary(now)}
            answer["findings"] = render_to_string("admin/inkover/findings.html", context, request)
        return answer

    @replying
    def editor_view(self, request: HttpRequest) -> dict[str, Any]:
        scope = _scope(request, request.GET)
        form = deciding.editor_for(scope, scope.find(deciding.number(request.GET.get("proposal"))))
        return {"html": render_to_string("admin/inkover/editor.html", {"form": form, "save": "Save correction"})}

    @replying
    def unverified_view(self, request: HttpRequest) -> dict[str, Any]:
        """Asked only before approving a whole listing, since tallies do not know it."""
        return {"count": sources.unverified(_scope(request, request.GET).proposals())}

    def text_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """A value that is too long for a page."""
        proposal = self.find(request, pk)
        dataset = Scope(proposal.changeset.organization, {}).datasets.get(proposal.dataset_id)
        if dataset is None or proposal.field not in dataset.columns:
            raise Http404
        headers = {"X-Content-Type-Options": "nosniff"}
        return HttpResponse(proposal.value or "", content_type="text/plain; charset=utf-8", headers=headers)

    @replying
    def undo_view(self, request: HttpRequest, pk: int) -> dict[str, Any]:
        decision = get_object_or_404(Decision, pk=pk, organization__in=organizations(request))
        return reply(jobs.submit_undo(decision, actor=request.user))

    @replying
    def job_view(self, request: HttpRequest, pk: int) -> dict[str, Any]:
        return reply(get_object_or_404(Job.objects.defer("proposals"), pk=pk, organization__in=organizations(request)))

    def draw_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        changeset = get_object_or_404(Changeset, pk=pk, organization__in=organizations(request))
        check = attempt(request, spotchecks.draw, changeset, size=request.POST.get("size", ""))
        return redirect(f"{reverse('admin:inkover_queue')}?{f'check={check.pk}' if check else f'changeset={pk}'}")


def _changeset(request: HttpRequest) -> Changeset | None:
    mine = Changeset.objects.filter(organization__in=organizations(request)).select_related("organization")
    if check := request.GET.get("check"):
        return get_object_or_404(mine, spot_checks=deciding.number(check))
    return get_object_or_404(mine, pk=deciding.number(pk)) if (pk := request.GET.get("changeset")) else None


def _scope(request: HttpRequest, sent: QueryDict) -> Scope:
    """The listing that a page showed."""
    organization: Organization = get_object_or_404(organizations(request), pk=deciding.number(sent.get("organization")))
    return Scope(organization, QueryDict(sent.get("filters", "")), deciding.number(sent.get("token")))


def _records(scope: Scope) -> dict[str, Any]:
    proposals, after = paging.page(scope)
    return {"cards": Listing(scope, proposals).cards(), "after": after}


def _groups(scope: Scope) -> dict[str, Any]:
    found, after, count, more = groups.page(scope)
    firsts = Proposal.objects.in_bulk([group.first for group in found])
    listing = Listing(scope, list(firsts.values()))
    items = [listing.item([firsts[group.first]], group if group.size else None) for group in found]
    opened = urlencode({name: value for name, value in scope.filters.items() if name not in ("view", "after")})
    if len({bucket.dataset for bucket in scope.buckets}) > 1:
        for item in items:
            item.dataset = scope.names.get(item.first.dataset_id or 0, "")
    return {"items": items, "opened": opened, "after": after, "group_count": count, "more_groups": more}


def _filters(scope: Scope) -> dict[str, Any]:
    """Each pick list offers what the organization has, and what is chosen."""
    known, given = scope.everything, scope.filters
    lists: dict[str, tuple[str, dict[Any, str]]] = {
        "changeset": ("Run", {bucket.changeset: changeset_label(bucket.title, bucket.run) for bucket in known[:2000]}),
        "agent": ("Agent", {name: name for name in sorted({bucket.agent for bucket in known} - {""})}),
        "dataset": ("Dataset", {n: n for n in sorted({scope.names[b.dataset] for b in known if b.dataset})}),
        "field": ("Field", {name: name for name in sorted({bucket.field for bucket in known} - {""})}),
        "confidence": ("Confidence", {name: label for name, (label, _) in CONFIDENCE.items()}),
        "sort": ("Order", dict(SORTS)),
    }
    for name, (_, options) in lists.items():
        if name in given:
            options.setdefault(given[name], f"Changeset {given[name]}" if name == "changeset" else given[name])
    return {
        "lists": [
            (name, label, options.items(), given.get(name)) for name, (label, options) in lists.items() if options
        ],
        "tabs": [(status, label, scope.tallied(status)) for status, label in TABS.items()],
        "decided": [(status, label.capitalize()) for status, label in Status.choices if status not in OPEN],
        "filtered": given.keys() - {"status", "view", "after", "sort"},
        "total": scope.count(),
    }


def _summary(scope: Scope) -> dict[str, Any]:
    check: SpotCheck | None = scope.check
    return {"check": check, "findings": spotchecks.findings(check) if check else []}
