"""What a project includes: the REST API, /healthz, and the admin unless the project mounts that itself."""

from django.urls import include, path
from rest_framework.routers import SimpleRouter

from inkover.admin_mount import AdminUnlessMounted
from inkover.health import healthz
from inkover_agents.rest import RunViewSet
from inkover_agents.schedules.rest import ScheduleViewSet
from inkover_approvals import rest as approvals_rest

router = SimpleRouter()
router.register("runs", RunViewSet)
router.register("schedules", ScheduleViewSet)
router.registry += approvals_rest.router.registry

urlpatterns = [
    path("api/v1/", include((router.urls, "inkover-api"))),
    path("healthz", healthz, name="inkover-healthz"),
    AdminUnlessMounted(),
]
