from collections import Counter
from contextlib import suppress
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import NoReverseMatch, URLPattern, reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from inkover_staging.admin.pages import PageAdmin, attempt, chosen_organization, holds
from inkover_staging.datasets import datasets_in
from inkover_staging.documents import formats, library, search, serving, verbs
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Document, Organization, Role
from inkover_staging.words import counted

A_PAGE = 50
LIMITS = {
    "files": verbs.MAX_FILES,
    "request": verbs.MAX_REQUEST_BYTES,
    "megabytes": formats.MAX_BYTES // 10**6,
    "pages": formats.MAX_PAGES,
    "endings": ",".join(formats.KINDS),
}
LIST = "admin:inkover_staging_document_changelist"


@admin.register(Document)
class DocumentAdmin(PageAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Document]:
        return library.shown(super().get_queryset(request))

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("", self.changelist_view, "inkover_staging_document_changelist"),
            self.url("upload/", self.upload_view, "inkover_document_upload", post=True),
            self.url("<int:object_id>/", self.change_view, "inkover_staging_document_change"),
            self.url("<int:pk>/file/", self.file_view, "inkover_document_file"),
            self.url("<int:pk>/picture/", self.picture_view, "inkover_document_picture"),
            self.url("<int:pk>/remove/", self.remove_view, "inkover_document_remove", post=True),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        organization, mine = chosen_organization(request)
        given = {name: request.GET.get(name, "").replace("\0", "").strip() for name in ("q", "collection")}
        everything, found = library.Library(organization.pk), None
        within = everything.only(given["collection"])
        if given["q"]:
            try:
                found = search.search(within, given["q"], limit=search.MAX_LIMIT)
            except InvalidInput as error:
                messages.error(request, str(error))
        return self.render(
            request,
            "inkover/documents/list",
            "Documents",
            organization=organization,
            organizations=mine,
            given=given,
            found=found,
            listed=Paginator(within.documents().order_by("-pk"), A_PAGE).get_page(request.GET.get("p")),
            collections=everything.names(),
            datasets=list(datasets_in(organization)),
            edits=holds(request, organization.pk, Role.EDITOR),
            limits=LIMITS,
        )

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        organization = chosen_organization(request)[0]
        given = {name: request.POST.get(name, "").strip() for name in ("collection", "dataset", "key", "encoding")}
        upload = attempt(request, _upload, request, organization, **given)
        if upload:
            _tell(request, upload)
        stored = [one.document.collection for one in upload.files if one.document] if upload else []
        return redirect(f"{reverse(LIST)}?{urlencode({'org': organization.slug, 'collection': ''.join(stored[:1])})}")

    def change_view(self, request: HttpRequest, object_id: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        document = self.find(request, object_id)
        page, start, end = _place(request)
        page, text, problem = min(page, max(document.page_count, 1)), "", ""
        try:
            text = search.page_text(document, page)
        except InvalidInput as error:
            problem = str(error)
        return self.render(
            request,
            "inkover/documents/detail",
            document.name,
            document=document,
            page=page,
            span=(start, end),
            parts=[text[:start], text[start:end], text[end:]] if start < end else [text],
            problem=problem or document.problem,
            edits=holds(request, document.organization_id, Role.EDITOR),
        )

    def file_view(self, request: HttpRequest, pk: int) -> Any:
        return serving.download(self.find(request, pk))

    def picture_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return serving.picture(self.find(request, pk), *_place(request))

    def remove_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        attempt(request, verbs.delete_document, document := self.find(request, pk))
        messages.success(request, f"{document} is deleted.")
        return redirect(f"{reverse(LIST)}?org={document.organization.slug}")


def _place(request: HttpRequest) -> tuple[int, int, int]:
    given = (request.GET.get(name, "") for name in ("page", "from", "to"))
    page, start, end = (int(text[:9]) if text.isdecimal() else 0 for text in given)
    return max(page, 1), start, end


def _upload(request: HttpRequest, organization: Organization, **given: Any) -> verbs.Upload:
    verbs.check_request(request.META.get("CONTENT_LENGTH"))
    files: list[Any] = request.FILES.getlist("file")
    return verbs.upload_documents(files, organization=organization, **given)


def _tell(request: HttpRequest, upload: verbs.Upload) -> None:
    counts = Counter(one.status for one in upload.files)
    said = f"Added {counted(counts['added'], 'document')}."
    said += f" {counts['duplicate']} had been uploaded before." * bool(counts["duplicate"])
    messages.add_message(request, messages.SUCCESS if counts["added"] else messages.WARNING, said)
    for one in upload.files:
        if one.reason and one.status != "duplicate":
            refused = one.status == "refused"
            told = f"{one.name}{' was not stored' * refused}: {one.reason}"
            messages.add_message(request, messages.ERROR if refused else messages.WARNING, told)
    for run in upload.runs:
        with suppress(NoReverseMatch):
            url = reverse("admin:inkover_agents_run_change", args=[run])
            messages.success(request, format_html('<a href="{}">Run {}</a> has started on them.', url, run))
    for note in upload.notes:
        messages.warning(request, note)
