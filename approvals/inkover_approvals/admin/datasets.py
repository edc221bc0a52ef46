import json
from typing import Any

from django.contrib import admin, messages
from django.db.models import OuterRef, QuerySet, Subquery, Sum
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from inkover_approvals import answers
from inkover_approvals.admin.replies import replying
from inkover_approvals.desk import grid, history, values
from inkover_approvals.desk.editors import Editor
from inkover_approvals.desk.names import Names
from inkover_approvals.selection import bind
from inkover_staging import administration, datasets, effective
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, holds
from inkover_staging.admin.panels import GRID_LINKS
from inkover_staging.admin.tables import TablePages
from inkover_staging.changes import digest
from inkover_staging.datasets import BoundDataset
from inkover_staging.effective import Record
from inkover_staging.errors import Conflict, InvalidInput, NotFound
from inkover_staging.models import Dataset, Role, Status, Tally
from inkover_staging.shapes import IMPORTED_APP
from inkover_staging.words import counted


@admin.register(Dataset)
class DatasetAdmin(TablePages):
    list_display = ["name", "to_review", "organization", "source", "rule"]
    when_empty = "No datasets yet. Upload a file, or register one of your project's models."
    list_select_related = ["organization", "table"]
    search_fields = ["name"]
    ordering = ["organization__name", "name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        tallies = Tally.objects.filter(dataset_number=OuterRef("pk"), status=Status.PENDING).values("status")
        found = super().get_queryset(request).select_related(*self.list_select_related)
        found = found.exclude(schema__isnull=True, table__label__startswith=f"{IMPORTED_APP}.")  # Deleted ones.
        return found.annotate(pending=Subquery(tallies.annotate(total=Sum("count")).values("total")))

    def source(self, dataset: Dataset) -> str:
        return "An imported file" if dataset.schema else dataset.table.label

    @admin.display(description="four eyes", ordering="four_eyes")
    def rule(self, dataset: Dataset) -> str:
        return "On" if dataset.four_eyes else "Off"

    def to_review(self, dataset: Any) -> str:
        if not dataset.pending:
            return "Nothing"
        return format_html('<a href="{}">{}</a>', _queue_url(dataset), counted(dataset.pending, "proposal"))

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("<int:pk>/cell/", self.cell_view, "inkover_cell"),
            self.url("<int:pk>/cell/save/", self.save_view, "inkover_cell_save", post=True),
            self.url("<int:pk>/rules/", self.rules_view, "inkover_dataset_rules"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        for organization in organizations(request)[:100]:
            datasets.datasets_in(organization)  # A registered model gets its row on first use.
        return super().changelist_view(request, {"uploads": organizations(request, Role.EDITOR).exists()})

    def _bound(self, request: HttpRequest, pk: Any) -> BoundDataset:
        return datasets.bind(self.find(request, pk))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        row = self.find(request, object_id)
        if (dataset := bind(row)) is None:
            messages.warning(request, f"The dataset “{row}” is no longer registered.")
            return redirect("admin:inkover_staging_dataset_changelist")
        try:
            page = grid.page(dataset, request.GET)
        except (NotFound, InvalidInput):
            raise Http404 from None
        return self.render(
            request,
            "inkover/grid",
            row.name,
            dataset=dataset,
            grid=page,
            queue_url=_queue_url(row),
            links=[link for make in GRID_LINKS if (link := make(dataset))],
            edits=holds(request, row.organization_id, Role.EDITOR),
        )

    history_view = change_view

    @replying
    def cell_view(self, request: HttpRequest, pk: int) -> dict[str, Any]:
        dataset = self._bound(request, pk)
        record, name = _cell(dataset, request.GET)
        column, live, names = dataset.columns[name], record.live_text[name], Names(dataset.organization)
        names.want(column, live, record.pending_text.get(name))
        reviews = holds(request, dataset.organization.pk, Role.REVIEWER)
        context = {
            "record": record,
            "name": name,
            "live": values.show(names.of(column, live)),
            "pending": name in record.pending_text and values.show(names.of(column, record.pending_text[name])),
            "answered": name in record.answered,
            "queue_url": _queue_url(dataset.row, key=record.key_text),
            "history": history.of(dataset, record.key_text, column, live),
            "form": Editor(dataset, {name: live}) if reviews and name in dataset.writable else None,
            "reviews": reviews,
        }
        return {"html": render_to_string("admin/inkover/cell.html", context), "seen": digest(json.dumps(live))}

    @replying
    def save_view(self, request: HttpRequest, pk: int) -> dict[str, Any]:
        dataset = self._bound(request, pk)
        record, name = _cell(dataset, request.POST)
        if "release" in request.POST:
            answers.release(dataset, actor=request.user, keys=[record.key_text], fields=[name])
            return {"message": "Released. Runs may change this cell again."}
        seen = {name: record.live_text[name]}
        if request.POST.get("seen") != digest(json.dumps(seen[name])):
            raise Conflict(f"{name} has changed since you opened it, so nothing was saved. Open it again.")
        typed = Editor(dataset, seen, request.POST).typed()
        answers.edit(dataset, record.key_text, typed, actor=request.user, seen=seen)
        return {"message": "Saved as your answer. It wins over later runs."}

    def rules_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        dataset = self._bound(request, pk)
        if request.method == "POST":
            if "four_eyes" in request.POST:
                attempt(request, administration.set_four_eyes, dataset.row, request.POST["four_eyes"] == "on")
            elif "business_key" in request.POST:
                if attempt(request, administration.set_business_key, dataset, request.POST.getlist("field")):
                    messages.success(request, "The business key is saved.")
            elif (
                receipt := attempt(request, answers.release, dataset, fields=request.POST.getlist("field"))
            ) is not None:
                messages.success(request, f"Released {counted(receipt.released, 'answer')}.")
            return redirect("admin:inkover_dataset_rules", pk)
        roles = {"owns": Role.OWNER, "edits": Role.EDITOR, "reviews": Role.REVIEWER}
        return self.render(
            request,
            "inkover/rules",
            f"Rules of {dataset.name}",
            dataset=dataset,
            business_key=[column.name for column in dataset.business_key],
            identifying=administration.identifying(dataset),
            **{name: holds(request, dataset.organization.pk, role) for name, role in roles.items()},
        )


def _queue_url(dataset: Dataset, **filters: str) -> str:
    named = {"org": dataset.organization.slug, "dataset": dataset.name}
    return f"{reverse('admin:inkover_queue')}?{urlencode(named | filters)}"


def _cell(dataset: BoundDataset, sent: QueryDict) -> tuple[Record, str]:
    records = dataset.records().filter(pk=dataset.shape.pk_of(grid.key_in(dataset, sent.get("key"))))
    found, name = effective.view(dataset, records), sent.get("field", "")
    if not found or name not in dataset.columns:
        raise NotFound(f"{dataset.name} has no such cell.")
    return found[0], name
