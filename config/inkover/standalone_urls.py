"""The standalone service's root: what a host would include, and a front door."""

from django.http import HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("favicon.ico", lambda request: HttpResponse(status=204)),  # Browsers ask, and log a 404 as an error.
    path("", include("inkover.urls")),
]
