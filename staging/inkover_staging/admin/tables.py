"""The dataset pages that deal in files: upload, columns, export and delete."""

import io
import json
import re
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.forms.utils import pretty_name
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse

from inkover_staging import access, datasets, imported
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import PageAdmin, attempt, chosen_organization, holds
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import Conflict, InvalidInput, LimitReached, NotFound
from inkover_staging.models import Changeset, Job, Organization, Role
from inkover_staging.tables import altering
from inkover_staging.tables.downloads import download
from inkover_staging.tables.exporting import exports_of
from inkover_staging.tables.files import Hints, with_hints_named
from inkover_staging.tables.importing import preview_table
from inkover_staging.tables.jobs import IMPORT, UPDATE, Result, submit_import, submit_update
from inkover_staging.tables.sheet import MAX_BYTES, MAX_COLUMNS, MAX_RECORDS
from inkover_staging.tables.updating import holds_edits
from inkover_staging.words import counted

REFUSALS = (InvalidInput, LimitReached, Conflict)
LIMITS = {"bytes": MAX_BYTES, "megabytes": MAX_BYTES // 10**6, "records": MAX_RECORDS, "columns": MAX_COLUMNS}


class UploadForm(forms.Form):
    file = forms.FileField()
    sheet = forms.CharField(required=False, empty_value=None)
    header_line = forms.IntegerField(required=False)
    delimiter = forms.CharField(required=False, empty_value=None, strip=False)
    encoding = forms.CharField(required=False, empty_value=None)
    name = forms.CharField(required=False)
    key = forms.CharField(required=False, empty_value=None, strip=False)
    # One field for all columns, since Django takes only a thousand.
    types = forms.JSONField(required=False)
    export = forms.IntegerField(required=False, min_value=0, max_value=2**53)


def _sent(request: HttpRequest) -> tuple[dict[str, Any], Any]:
    form = UploadForm(request.POST, request.FILES)
    if not form.is_valid():
        raise InvalidInput(" ".join(f"{form[name].label}: {faults[0]}" for name, faults in form.errors.items()))
    return form.cleaned_data, {name: form.cleaned_data[name] for name in Hints.__annotations__}


def _refusal(error: Exception) -> dict[str, Any]:
    said = with_hints_named(str(error), lambda hint: f"“{pretty_name(hint)}”")
    return {"error": said, "sheets": getattr(error, "sheets", None)}


def _reply(request: HttpRequest, result: Result | Job, organization: Organization) -> JsonResponse:
    """Where the page's script is to ask again, or to go next."""
    if isinstance(result, Job):
        doing = "A worker is reading the file." if result.taken else "Waiting for a worker."
        message = f"{doing} It goes on if you leave, but only this page will show a fault in the file."
        return JsonResponse({"job": reverse("admin:inkover_upload_job", args=[result.pk]), "message": message})
    if changeset := Changeset.objects.filter(pk=result.get("changeset") or 0).first():
        page = "inkover_edits" if holds_edits(changeset) else "inkover_staging_changeset_change"
        following = reverse(f"admin:{page}", args=[changeset.pk])
    else:
        dataset = get_object_or_404(organization.datasets, name=result["dataset"])
        following = reverse("admin:inkover_staging_dataset_change", args=[dataset.pk])
        if "records" in result:
            messages.success(request, f"Imported {counted(result['records'], 'record')}.")
        else:
            messages.info(request, "Nothing differs, so nothing was staged.")
    for note in result["notes"]:
        messages.warning(request, note)
    return JsonResponse({"next": following})


class TablePages(PageAdmin):
    """An upload stays in the browser between its preview and its import, so the server keeps no file for it."""

    change_list_template = "admin/inkover/tables/list.html"

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("upload/", self.upload_view, "inkover_upload"),
            self.url("upload/preview/", self.preview_view, "inkover_upload_preview", post=True),
            self.url("upload/jobs/<int:pk>/", self.upload_job_view, "inkover_upload_job"),
            self.url("<int:pk>/upload/", self.update_view, "inkover_update"),
            self.url("<int:pk>/columns/", self.columns_view, "inkover_columns"),
            self.url("<int:pk>/export/", self.export_view, "inkover_export"),
            self.url("<int:pk>/drop/", self.drop_view, "inkover_drop", post=True),
            *super().get_urls(),
        ]

    def _imported(self, request: HttpRequest, pk: int, role: Role) -> BoundDataset:
        dataset = datasets.find(self.find(request, pk), actor=request.user, role=role)
        if not dataset.row.schema:
            raise NotFound("It is no imported file.")
        return dataset

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        if not (mine := organizations(request, Role.EDITOR).order_by("name")):
            raise PermissionDenied
        if request.method != "POST":
            context = {"places": mine, "place": chosen_organization(request)[0], "limits": LIMITS}
            return self.render(request, "inkover/tables/upload", "Upload a file", **context)
        try:
            sent, hints = _sent(request)
            what = {name: sent[name] for name in ("name", "key", "types")}
            place = request.POST.get("organization", "").replace("\0", "") or None
            result = submit_import(sent["file"], actor=request.user, organization=place, **what, **hints)
        except REFUSALS as error:
            return JsonResponse(_refusal(error))
        return _reply(request, result, access.organization_for(request.user, place, Role.EDITOR))

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        if not organizations(request, Role.EDITOR).exists():
            raise PermissionDenied
        try:
            sent, hints = _sent(request)
            preview = preview_table(_whole_lines(sent["file"]) if "partial" in request.POST else sent["file"], **hints)
        except REFUSALS as error:
            return JsonResponse(_refusal(error))
        context = {"preview": preview, "types": imported.TYPES, "new": "name" in request.POST}
        html = render_to_string("admin/inkover/tables/preview.html", context)
        return JsonResponse(
            {"html": html, "columns": preview.columns, "sheets": preview.sheets, "sheet": preview.sheet}
        )

    def update_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        dataset = self._imported(request, pk, Role.EDITOR)
        if request.method != "POST":
            context = {"dataset": dataset, "exports": exports_of(dataset.row, request.user)[:20], "limits": LIMITS}
            return self.render(request, "inkover/tables/upload", f"Update {dataset.name} from a file", **context)
        try:
            sent, hints = _sent(request)
            what: Any = {"export": sent["export"] or None, "deletes": "deletes" in request.POST}
            result = submit_update(dataset, sent["file"], actor=request.user, **what, **hints)
        except REFUSALS as error:
            return JsonResponse(_refusal(error))
        return _reply(request, result, dataset.organization)

    def upload_job_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        job = get_object_or_404(Job, pk=pk, verb__in=[IMPORT, UPDATE], organization__in=organizations(request))
        if job.state == Job.State.FAILED:
            return JsonResponse(_refusal(InvalidInput(job.error)))
        return _reply(request, job.result or job, job.organization)

    def columns_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        dataset = self._imported(request, pk, Role.EDITOR)
        if request.method != "POST":
            context = {
                "dataset": dataset,
                "types": imported.TYPES,
                "owns": holds(request, dataset.organization.pk, Role.OWNER),
            }
            return self.render(request, "inkover/tables/columns", f"Columns of {dataset.name}", **context)
        sent, schema = request.POST, dataset.row.schema or {}
        # A form cannot send back every name as it is: it drops line breaks.
        column = next((spec["name"] for spec in schema["columns"] if spec["field"] == sent.get("field")), None)
        name, kind = sent.get("name", ""), sent.get("type")
        try:
            if column is None:
                altering.add_column(dataset, name, type=kind or "text", actor=request.user)
            else:
                name = column if name == re.sub("[\r\n]", "", column) else name
                altering.change_column(
                    dataset, column, name=name, type=kind, changing="changing" in sent, actor=request.user
                )
            messages.success(request, f"Saved the column “{name}”.")
        except REFUSALS as error:
            messages.error(request, str(error))
        return redirect("admin:inkover_columns", pk)

    def export_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        dataset = datasets.bind(self.find(request, pk))
        if request.method != "POST":
            return self.render(request, "inkover/tables/export", f"Export {dataset.name}", dataset=dataset)
        options = {"effective": request.POST.get("values") == "effective", "numbers": "numbers" in request.POST}
        response = attempt(
            request, download, request, dataset, format=request.POST.get("format", "csv"), mark=True, **options
        )
        return response or redirect("admin:inkover_export", pk)

    def drop_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        dataset = self._imported(request, pk, Role.OWNER)
        if request.POST.get("name", "").strip() != dataset.name:
            messages.error(request, f"To delete it, type its name: {dataset.name}")
        elif attempt(request, altering.delete_table, dataset) is not None:
            messages.success(request, f"Deleted {dataset.name}. Its log and ledger are kept.")
            return redirect("admin:inkover_staging_dataset_changelist")
        return redirect("admin:inkover_columns", pk)


def _whole_lines(start: Any) -> io.BytesIO:
    """The page sends only the start of a long text file, which may end inside a character."""
    data = start.read(8 << 20)
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1 or len(data)
    if json.detect_encoding(data) in ("utf-16", "utf-16-le") and end % 2:  # A line's end has a second byte.
        return io.BytesIO(data[:end] + b"\0")
    return io.BytesIO(data[:end])
