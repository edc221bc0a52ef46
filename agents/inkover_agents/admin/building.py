"""The ways into the visual builder: from nothing, a template, a file, an agent, or one of its versions."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.http import content_disposition_header, urlencode

from inkover_agents import yaml_io
from inkover_agents.admin.base import PagesAdmin, number_in
from inkover_agents.admin.extract_job import ExtractForm
from inkover_agents.admin.jobs import JobForm
from inkover_agents.agents import find_version
from inkover_agents.drafts import changes, exchange, merging, starters, trying, verbs, words
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.models import Draft
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, chosen_organization, holds
from inkover_staging.admin.panels import GRID_LINKS
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InkoverError
from inkover_staging.models import Organization, Role

VERSIONS_A_PAGE = 20
LISTED_DRAFTS = 30


def _grid_link(dataset: BoundDataset) -> tuple[str, str] | None:
    query = urlencode({"org": dataset.organization.slug, "dataset": dataset.name})
    address = f"{reverse('admin:inkover_agents_agent_job')}?{query}"
    return ("Put an agent on a column", address) if dataset.writable else None


GRID_LINKS.append(_grid_link)


class BuildingPages(PagesAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("job/", self.job_view, "job"),
            self.route("<int:pk>/build/", self.build_view, "build", post=True),
            self.route("<int:pk>/export/", self.export_view, "export"),
            *super().get_urls(),
        ]

    def _organization(self, request: HttpRequest) -> dict[str, Any]:
        """One in which the person is an editor."""
        chosen, editable = chosen_organization(request)[0], list(organizations(request, Role.EDITOR).order_by("name"))
        if not editable or ("org" in request.GET and chosen not in editable):
            raise PermissionDenied
        return {"organization": chosen if chosen in editable else editable[0], "organizations": editable}

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        where, error = self._organization(request), ""
        if request.method == "POST":
            try:
                return self.page_of(self._open(request, where["organization"]))
            except InkoverError as refusal:
                error = str(refusal)
        mine = Draft.objects.filter(person=request.user.pk, organization=where["organization"]).select_related("base")
        drafts = [draft for draft in mine.order_by("-changed_at")[:200] if changes.changes_of(draft)][:LISTED_DRAFTS]
        tiles = [
            (name, starter)
            for name, starter in (starters.STARTERS | {"extract": starters.EXTRACT}).items()
            if starter.about
        ]
        return self.page(request, "agent/add", "Add an agent", **where, tiles=tiles, drafts=drafts, error=error)

    def _open(self, request: HttpRequest, organization: Organization) -> Draft:
        if "import" not in request.POST:
            return verbs.open_draft(actor=request.user, organization=organization)
        file = request.FILES.get("file")
        source = file.read(yaml_io.MAX_BYTES + 1) if file else request.POST.get("definition", "")
        return exchange.import_draft(source, actor=request.user, organization=organization)

    def job_view(self, request: HttpRequest) -> HttpResponse:
        """A template's questions."""
        organization, given = self._organization(request)["organization"], request.POST or request.GET
        catalog, bound = Catalog(organization), "go" in request.POST
        usable = {name: dataset for name, dataset in catalog.datasets.items() if dataset.writable}
        form: ExtractForm | JobForm | None
        if given.get("template") == "extract":
            page, title = "agent/extract", starters.EXTRACT.label
            form = ExtractForm(catalog, given, bound=bound) if catalog.collections else None
        else:
            page, title = "agent/job", "Put an agent on a column"
            newest = max(usable.values(), key=lambda dataset: dataset.row.pk, default=None)
            form = JobForm(usable.get(given.get("dataset", ""), newest), given, bound=bound) if newest else None
        connected = "default" in catalog.connections
        if form and form.is_valid() and (draft := self._start(request, form)):
            if connected:
                attempt(request, trying.try_draft, draft)
            return self.page_of(draft)
        more = {"form": form, "datasets": usable.values(), "connected": connected, "records": trying.RECORDS}
        return self.page(request, page, title, organization=organization, **more)

    def _start(self, request: HttpRequest, form: ExtractForm | JobForm) -> Draft | None:
        try:
            return form.start(request.user)
        except InkoverError as error:
            form.add_error(None, str(error))
            return None

    def build_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Edit the agent, or with `version` restore that."""
        agent = self.find(request, pk)
        if "version" not in request.POST:
            return self.page_of(attempt(request, verbs.resume_draft, agent) or agent)
        if draft := attempt(request, exchange.restore, agent, number := number_in(request.POST, "version")):
            messages.info(request, f"This draft says what version {number} said. Save it to restore that.")
        return self.page_of(draft or agent)

    def export_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        agent = self.find(request, pk)
        text = exchange.export(find_version(agent, number_in(request.GET, "version")))
        headers = {"Content-Disposition": content_disposition_header(True, f"{agent.name}.yaml")}
        return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        agent, against = self.find(request, object_id), request.GET.get("against") == "live"
        page = Paginator(agent.versions.order_by("-number"), VERSIONS_A_PAGE).get_page(request.GET.get("page"))
        known = agent.versions.filter(number__in=[version.number - 1 for version in page])
        before = {version.number + 1: version.definition for version in known}
        versions = [
            (one, [words.show(change) for change in merging.diff(old, one.definition)])
            for one in page
            for old in [agent.version.definition if against else before.get(one.number, {})]
        ]
        can_edit = agent.editable and holds(request, agent.organization_id, Role.EDITOR)
        more = {"versions": versions, "paging": page, "against": against, "can_edit": can_edit}
        return self.page(request, "agent/history", "Versions", agent=agent, **more)
