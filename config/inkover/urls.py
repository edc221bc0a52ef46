"""What a project includes: the REST API and MCP, the probes, and the admin unless the project mounts that itself."""

from django.urls import include, path, re_path
from rest_framework.routers import SimpleRouter

from inkover.admin_mount import AdminUnlessMounted
from inkover.health import healthz, livez
from inkover_agents.chat.rest import ConversationViewSet, FileViewSet
from inkover_agents.drafts.rest import DraftViewSet
from inkover_agents.feeds.rest import FeedFileViewSet, FeedReportViewSet
from inkover_agents.mcp_server.view import mcp
from inkover_agents.outside.rest import RecordViewSet, StagingViewSet
from inkover_agents.rest import RunViewSet
from inkover_agents.rest_agents import AgentViewSet, SwitchViewSet
from inkover_agents.schedules.rest import ScheduleViewSet
from inkover_approvals import rest as approvals_rest
from inkover_staging.documents.rest import DocumentViewSet
from inkover_staging.rest import docs
from inkover_staging.rest.changesets import ProposalViewSet
from inkover_staging.rest.datasets import DatasetViewSet
from inkover_staging.rest.errors import no_such_address
from inkover_staging.rest.log import EventViewSet
from inkover_staging.rest.tables import TablePreviewViewSet, TableViewSet
from inkover_staging.rest.tokens import TokenViewSet
from inkover_staging.webhooks.rest import WebhookViewSet

router = SimpleRouter()
router.register("datasets", DatasetViewSet, "dataset")
router.register("datasets", RecordViewSet, "record")
router.register("tables", TableViewSet, "table")
router.register("table-previews", TablePreviewViewSet, "table-preview")
router.register("documents", DocumentViewSet)
router.register("changesets", StagingViewSet)
router.register("proposals", ProposalViewSet)
router.register("agents", AgentViewSet)
router.register("drafts", DraftViewSet)
router.register("switches", SwitchViewSet)
router.register("events", EventViewSet)
router.register("tokens", TokenViewSet)
router.register("webhooks", WebhookViewSet)
router.register("runs", RunViewSet)
router.register("conversations", ConversationViewSet)
router.register("conversation-files", FileViewSet)
router.register("runs", FeedReportViewSet, "feed-report")
router.register("feed-files", FeedFileViewSet)
router.register("schedules", ScheduleViewSet)
router.registry += approvals_rest.router.registry

api = [
    *router.urls,
    *docs.urls(router.urls),
    re_path(r"^mcp/?$", mcp, name="mcp"),
    re_path(r"^.*/$", no_such_address, name="unknown"),
]

urlpatterns = [
    path("api/v1/", include((api, "inkover-api"))),
    path("healthz", healthz, name="inkover-healthz"),
    path("livez", livez, name="inkover-livez"),
    AdminUnlessMounted(),
]
