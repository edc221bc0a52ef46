"""What a project includes: the REST API, /healthz, and the admin unless the project mounts that itself."""

from django.urls import include, path
from rest_framework.routers import SimpleRouter

from inkover.admin_mount import AdminUnlessMounted
from inkover.health import healthz

router = SimpleRouter()

urlpatterns = [
    path("api/v1/", include((router.urls, "inkover-api"))),
    path("healthz", healthz, name="inkover-healthz"),
    AdminUnlessMounted(),
]
