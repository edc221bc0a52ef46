"""Imported files over REST: preview, import, update, columns, export and delete."""

from typing import Any

from rest_framework import parsers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging import imported
from inkover_staging.models import Job, Role
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.datasets import ByDataset, DatasetSerializer, outline
from inkover_staging.rest.jobs import AcceptedSerializer, accepted
from inkover_staging.rest.shapes import Body, Id, described
from inkover_staging.tables import altering
from inkover_staging.tables.downloads import download
from inkover_staging.tables.exporting import FORMATS
from inkover_staging.tables.files import check_size
from inkover_staging.tables.importing import preview_table
from inkover_staging.tables.jobs import submit_import, submit_update


def _texts() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField())


def _exact(**options: Any) -> serializers.CharField:
    return serializers.CharField(trim_whitespace=False, **options)


class UploadParser(parsers.MultiPartParser):
    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        if (length := str(parser_context["request"].META.get("CONTENT_LENGTH"))).isdecimal():
            check_size(int(length[:20]) - 100_000)  # The other fields have some room.
        return super().parse(stream, media_type, parser_context)


class Upload(Body):
    file = serializers.FileField(help_text="CSV, TSV, XLSX or JSON Lines.")
    sheet = serializers.CharField(required=False)
    header_line = serializers.IntegerField(required=False, min_value=1, max_value=10_000)
    delimiter = _exact(required=False)
    encoding = serializers.CharField(required=False)


class Importing(Upload):
    name = serializers.CharField()
    key = _exact(required=False)
    types = serializers.JSONField(required=False, help_text='A JSON object, such as {"price": "number"}.')


class Updating(Upload):
    export = Id(required=False, help_text="If the file is the caller's own export, edited: its Inkover-Export header.")
    no_deletes = serializers.BooleanField(default=False, help_text="Leave records that the file lacks alone.")


class NewColumn(Body):
    name = _exact()
    type = serializers.ChoiceField(list(imported.TYPES), required=False)


class ColumnChange(NewColumn):
    column = _exact(help_text="Its name until now.")
    name = _exact(required=False)
    changing = serializers.BooleanField(
        default=None, allow_null=True, help_text="Later values queue after a plain approval."
    )


class Exporting(serializers.Serializer):
    format = serializers.ChoiceField(list(FORMATS), required=False)
    effective = serializers.BooleanField(required=False, help_text="Put unconfirmed values over the live ones.")
    numbers = serializers.BooleanField(required=False, help_text="Add the numbers of records that have no key.")


class TablePreviewSerializer(serializers.Serializer):
    columns = _texts()
    rows = serializers.ListField(child=_texts())
    notes = _texts()
    sheets = _texts()
    sheet = serializers.CharField()


class ImportedSerializer(DatasetSerializer):
    records = serializers.IntegerField()
    notes = _texts()


class UpdatedSerializer(serializers.Serializer):
    dataset = serializers.CharField()
    changeset = serializers.IntegerField(allow_null=True, help_text="Null if nothing differs.")
    counts = serializers.DictField(child=serializers.IntegerField())
    notes = _texts()


class TablePreviewViewSet(ApiViewSet):
    parser_classes = [UploadParser]

    @described(TablePreviewSerializer, body=Upload)
    def create(self, request: Request) -> Response:
        """How the start of a file reads. Nothing is stored."""
        self.organization(role=Role.EDITOR)
        return Response(vars(preview_table(**self.body(Upload))))


class TableViewSet(ByDataset):
    parser_classes = [UploadParser]

    @described({201: ImportedSerializer, 202: AcceptedSerializer}, body=Importing)
    def create(self, request: Request) -> Response:
        """Make a dataset from a file. A large one answers 202 with a job to poll."""
        organization = self.organization(role=Role.EDITOR)
        result = submit_import(actor=request.user, organization=organization, **self.body(Importing))
        if isinstance(result, Job):
            return accepted(result)
        return Response(outline(self.dataset(result.pop("dataset"))) | result, 201)

    @described({204: None})
    def destroy(self, request: Request, name: str) -> Response:
        """Delete an imported dataset. Its open proposals are withdrawn; the log and the ledger are kept."""
        altering.delete_table(self.dataset(name), actor=request.user)
        return Response(status=204)

    @action(["POST"], detail=True)
    @described({200: UpdatedSerializer, 202: AcceptedSerializer}, body=Updating)
    def upload(self, request: Request, name: str) -> Response:
        """Stage a newer file's differences, or the edits to an export, as a changeset. A large one answers 202."""
        dataset, sent = self.dataset(name, self.organization(role=Role.EDITOR)), self.body(Updating)
        result = submit_update(dataset, actor=request.user, deletes=not sent.pop("no_deletes"), **sent)
        return accepted(result) if isinstance(result, Job) else Response(result)

    @action(["POST", "PATCH"], detail=True, parser_classes=ApiViewSet.parser_classes)
    @described(DatasetSerializer, body=NewColumn, method="POST")
    @described(DatasetSerializer, body=ColumnChange, method="PATCH")
    def columns(self, request: Request, name: str) -> Response:
        """POST adds a column. PATCH renames or retypes one."""
        dataset = self.dataset(name, self.organization(role=Role.EDITOR))
        if request.method == "POST":
            altering.add_column(dataset, actor=request.user, **self.body(NewColumn))
        else:
            altering.change_column(dataset, actor=request.user, **self.body(ColumnChange))
        return Response(outline(self.dataset(name)))

    @action(["GET"], detail=True)
    @described({(200, kind): bytes for kind in FORMATS.values()}, query=Exporting)
    def export(self, request: Request, name: str) -> Any:
        """Any dataset as CSV or XLSX."""
        options: Any = {"format": "csv"} | self.query(Exporting)
        return download(request._request, self.dataset(name), actor=request.user, **options)
