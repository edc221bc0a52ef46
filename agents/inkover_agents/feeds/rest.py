from typing import Any

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents.feeds import reports, uploads
from inkover_agents.models import FeedFile, FeedRow, Run
from inkover_staging.models import Role
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.paging import Pages
from inkover_staging.rest.shapes import Body, Shown, described
from inkover_staging.rest.tables import UploadParser
from inkover_staging.tables.downloads import stream_csv


class FeedFileSerializer(Shown):
    class Meta:
        model = FeedFile
        fields = ["id", "name", "size", "actor_name", "at"]


class FeedUpload(Body):
    file = serializers.FileField(help_text="CSV, TSV, XLSX or JSON Lines.")
    name = serializers.CharField(required=False, help_text="What stages give as `source`. The default is the file's.")


class FeedFileViewSet(mixins.ListModelMixin, ApiViewSet):
    """The files that have been uploaded for feeds."""

    queryset = FeedFile.objects.all()
    serializer_class = FeedFileSerializer
    parser_classes = [UploadParser]

    @described({201: FeedFileSerializer}, body=FeedUpload)
    def create(self, request: Request) -> Response:
        """Upload a file, in place of any with its name. The next run of its feed reads it."""
        organization, given = self.organization(role=Role.EDITOR), self.body(FeedUpload)
        name = given.get("name") or given["file"].name
        kept = uploads.upload_feed_file(given["file"], name=name, actor=request.user, organization=organization)
        return Response(FeedFileSerializer(kept).data, 201)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        uploads.delete_feed_file(self.get_object(), actor=request.user)
        return Response(status=204)


class FeedRowSerializer(Shown):
    stage = serializers.CharField(source="intake.stage")
    values = serializers.DictField(child=serializers.CharField(), help_text="The row, by the file's own columns.")

    class Meta:
        model = FeedRow
        fields = ["stage", "line", "problem", "key", "reason", "values"]


class FeedRowFilters(serializers.Serializer):
    stage = serializers.CharField(required=False)
    problem = serializers.ChoiceField(FeedRow.Problem.values, required=False)


class RowPages(Pages):
    ordering = "id"


class FeedReportViewSet(ApiViewSet):
    queryset = Run.objects.all()

    @action(detail=True, url_path="feed-rows", pagination_class=RowPages, serializer_class=FeedRowSerializer)
    @described(FeedRowSerializer(many=True), query=FeedRowFilters)
    def feed_rows(self, request: Request, pk: str) -> Response:
        """The unmatched, ambiguous and invalid rows of its feeds."""
        return self.page(reports.rows(self.get_object(), **self.query(FeedRowFilters)), FeedRowSerializer)

    @action(detail=True, url_path="feed-report")
    @described({(200, "text/csv"): bytes}, query=FeedRowFilters)
    def feed_report(self, request: Request, pk: str) -> Any:
        """The same rows as CSV."""
        run = self.get_object()
        chunks = reports.as_csv(run, **self.query(FeedRowFilters))
        return stream_csv(request._request, chunks, f"run-{run.pk}-feed-report.csv")
