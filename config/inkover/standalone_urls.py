"""The standalone service's root: what a host would include, and a front door."""

from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("", include("inkover.urls")),
]
