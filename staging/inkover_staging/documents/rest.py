"""Documents over REST. An agent token reads its documents over MCP, where each read is a step of its run."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, parsers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging.documents import library, search, serving, verbs
from inkover_staging.models import Document, Role
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Body, Id, Shown, checked, described


class FilesParser(parsers.MultiPartParser):
    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        verbs.check_request(parser_context["request"].META.get("CONTENT_LENGTH"))
        return super().parse(stream, media_type, parser_context)


class DocumentSerializer(Shown):
    scanned = serializers.ListField(child=serializers.IntegerField())

    class Meta:
        model = Document
        fields = ["id", "name", "collection", "key", "kind", "size", "digest", "state", "problem", "page_count"]
        fields += ["scanned", "actor_name", "at"]


class DocumentFilters(serializers.Serializer):
    collection = serializers.CharField(required=False)
    key = serializers.CharField(required=False, trim_whitespace=False)
    state = serializers.ChoiceField(Document.State.values, required=False)


class NewDocuments(Body):
    file = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), allow_empty=False, help_text="Repeat it for each file."
    )
    collection = serializers.CharField(required=False)
    dataset = serializers.CharField(required=False, help_text="With key, in place of a collection.")
    key = serializers.CharField(required=False, trim_whitespace=False)
    encoding = serializers.CharField(required=False, help_text="Of text and HTML files that are not Unicode.")


class UploadedFileSerializer(serializers.Serializer):
    name = serializers.CharField()
    status = serializers.ChoiceField(["added", "unreadable", "duplicate", "refused"])
    reason = serializers.CharField()
    document = DocumentSerializer(allow_null=True)


class UploadedSerializer(serializers.Serializer):
    files = UploadedFileSerializer(many=True)
    runs = serializers.ListField(child=serializers.IntegerField())
    notes = serializers.ListField(child=serializers.CharField())


class Searching(serializers.Serializer):
    q = serializers.CharField(help_text="Plain words. It is required.")
    collection = serializers.CharField(required=False)
    limit = serializers.IntegerField(min_value=1, default=search.LIMIT, help_text=f"At most {search.MAX_LIMIT}.")


class HitSerializer(serializers.Serializer):
    document = DocumentSerializer()
    page = serializers.IntegerField()
    snippet = serializers.CharField()


class FoundPagesSerializer(serializers.Serializer):
    results = HitSerializer(many=True, source="hits")
    all_words = serializers.BooleanField(help_text="False if no page has them all.")
    too_many = serializers.BooleanField(help_text="More pages match than were ranked.")


class WhichPage(serializers.Serializer):
    page = Id(required=False, help_text="From 1.")


class PageTextSerializer(serializers.Serializer):
    page = serializers.IntegerField()
    text = serializers.CharField()


class DocumentViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    """Documents, newest first."""

    queryset = Document.objects.all()
    serializer_class = DocumentSerializer
    filters = DocumentFilters
    parser_classes = [FilesParser]

    def get_queryset(self) -> QuerySet[Document]:
        return library.shown(super().get_queryset())

    @described(UploadedSerializer, body=NewDocuments)
    def create(self, request: Request) -> Response:
        """Upload PDF, DOCX, HTML or text files into a collection, or to a record. Each file has its own status."""
        organization, given = self.organization(role=Role.EDITOR), self.body(NewDocuments)
        upload = verbs.upload_documents(given.pop("file"), actor=request.user, organization=organization, **given)
        return Response(UploadedSerializer(upload).data)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        """What was taken from it keeps its quotes, and can still be decided and rolled back."""
        verbs.delete_document(self.get_object(), actor=request.user)
        return Response(status=204)

    @action(detail=False)
    @described(FoundPagesSerializer, query=Searching)
    def search(self, request: Request) -> Response:
        """The pages that best match some words."""
        organization, given = self.organization(), checked(Searching, request.query_params)
        found = search.search_documents(given.pop("q"), actor=request.user, organization=organization, **given)
        return Response(FoundPagesSerializer(found).data)

    @action(detail=True)
    @described(PageTextSerializer, query=WhichPage)
    def text(self, request: Request, pk: str) -> Response:
        """One page's text. What could not be read is an error, and never empty text."""
        document, page = self.get_object(), self.query(WhichPage).get("page", 1)
        return Response({"page": page, "text": search.read_document(document, page, actor=request.user)})

    @action(detail=True)
    @described({(200, serving.MEDIA_TYPE): bytes})
    def file(self, request: Request, pk: str) -> Any:
        """The file as it was uploaded."""
        return serving.download(self.get_object())
