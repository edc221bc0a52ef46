from typing import Any

from django.contrib import admin, messages
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from inkover_approvals import jobs
from inkover_approvals.admin.edits import EditsPage
from inkover_approvals.admin.replies import reply
from inkover_approvals.desk import history
from inkover_approvals.desk.items import run_url
from inkover_approvals.desk.receipt_lines import sections
from inkover_approvals.models import Job
from inkover_approvals.receipts import Receipt
from inkover_approvals.rollback import preview_redo, preview_rollback
from inkover_staging import changesets, origins
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, holds, spelled
from inkover_staging.models import OPEN, Changeset, Decision, Role, Status, Tally, Verb
from inkover_staging.tables.updating import holds_edits


@admin.register(Changeset)
class ChangesetAdmin(EditsPage):
    list_display = ["title", "proposals", "agent", "started_by", "started"]
    when_empty = "No changesets yet. Each run or script that stages proposals has one."
    search_fields = ["title", "agent_name", "actor_name"]
    ordering = ["-pk"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related(Prefetch("tallies", Tally.objects.filter(count__gt=0)))

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> tuple[Any, bool]:
        """Only the list goes through here. A run that has staged nothing is listed under Runs."""
        return super().get_search_results(request, queryset.exclude(run_number__isnull=False, size=0), search_term)

    def agent(self, changeset: Changeset) -> str:
        return changeset.agent_name or "A script"

    def started_by(self, changeset: Changeset) -> str:
        return changeset.actor_name

    @admin.display(ordering="pk")
    def started(self, changeset: Changeset) -> str:
        return spelled(changeset.at)

    def proposals(self, changeset: Changeset) -> str:
        counts = dict.fromkeys(Status.values, 0)
        for tally in changeset.tallies.all():
            counts[tally.status] += tally.count
        words = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.items() if count)
        if not counts[Status.PENDING]:
            return words or "None"
        return format_html('<a href="{}?changeset={}">{}</a>', reverse("admin:inkover_queue"), str(changeset.pk), words)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("<int:pk>/rollback/", self.rollback_view, "inkover_rollback"),
            self.url("<int:pk>/redo/", self.redo_view, "inkover_redo"),
            self.url("decisions/<int:pk>/", self.receipt_view, "inkover_receipt"),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        changeset = self.find(request, object_id)
        counts = changesets.counts(changeset)
        return self.render(
            request,
            "inkover/changeset",
            changeset.title,
            **self._about(request, changeset),
            counts=[
                (status, label.capitalize(), counts[status]) for status, label in Status.choices if status in counts
            ],
            own_edits=changeset.actor_id == request.user.pk and holds_edits(changeset) and bool(counts.keys() & OPEN),
            pending=counts.get(Status.PENDING),
            decisions=history.decisions_on(changeset),
            checks=changeset.spot_checks.defer("strata").order_by("-pk")[:20],
        )

    history_view = change_view

    def rollback_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        changeset = self.find(request, pk)
        if changeset.rolled_back_at and request.method == "GET" and "again" not in request.GET:
            return redirect("admin:inkover_receipt", changeset.decisions.filter(verb=Verb.ROLL_BACK).latest("pk").pk)
        return self._shift(request, changeset, Verb.ROLL_BACK)

    def redo_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return self._shift(request, self.find(request, pk), Verb.REDO)

    def _shift(self, request: HttpRequest, changeset: Changeset, verb: Verb) -> HttpResponse:
        """The preview, and the one click that does what it showed."""
        sent = request.POST or request.GET
        ticks = sorted({int(pk) for pk in sent.getlist("restore") if pk.isdecimal() and len(pk) < 19})
        title = f"{verb.label.capitalize()} “{changeset.title}”"
        about = self._about(request, changeset) | {"verb": verb.label.capitalize(), "redo": verb == Verb.REDO}
        result = None
        if request.method == "POST":
            pause = {"pause_schedule": True} if verb == Verb.ROLL_BACK and "pause_schedule" in sent else {}
            result = attempt(request, jobs.submit, verb, changeset, restore=ticks, token=sent.get("token", ""), **pause)
            if isinstance(result, Receipt) and result.decision:
                return redirect("admin:inkover_receipt", result.decision.pk)
            if isinstance(result, Receipt):
                messages.info(request, "There was nothing left to do.")
                return redirect("admin:inkover_staging_changeset_change", changeset.pk)
        queued = changeset.jobs.filter(verb=verb, state=Job.State.QUEUED).defer("proposals")
        if job := queued.first() or result:  # A quick worker may be done already.
            return self.render(request, "inkover/working", title, **about, job=reply(job))
        preview = (preview_redo if verb == Verb.REDO else preview_rollback)(
            changeset, actor=request.user, restore=ticks
        )
        lines = sections(preview, changeset.organization, request.GET, set(ticks))
        listed = {line.item.proposal for section in lines if section.name == "ticked" for line in section.lines}
        unlisted = [pk for pk in ticks if pk not in listed]
        about |= {"schedule": origins.schedule_of(changeset), "pausing": "pause_schedule" in sent}
        about["undoing"] = verb == Verb.ROLL_BACK
        return self.render(request, "inkover/rollback", title, **about, receipt=preview, sections=lines, ticks=unlisted)

    def receipt_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        decision = get_object_or_404(Decision, pk=pk, organization__in=organizations(request))
        receipt = Receipt.of(decision)
        return self.render(
            request,
            "inkover/receipt",
            f"Receipt: {decision.get_verb_display().lower()}",
            **(self._about(request, decision.changeset) if decision.changeset else {}),
            decision=decision,
            receipt=receipt,
            undoing=decision.verb in (Verb.ROLL_BACK, Verb.UNDO),
            sections=sections(receipt, decision.organization, request.GET),
        )

    def _about(self, request: HttpRequest, changeset: Changeset) -> dict[str, Any]:
        reviews = holds(request, changeset.organization_id, Role.REVIEWER)
        return {"changeset": changeset, "run_url": run_url(changeset), "reviews": reviews}
