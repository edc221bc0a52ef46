"""What every admin page shares: membership decides who sees it, not Django's model permissions."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from inkover_staging import access
from inkover_staging.models import Organization, Role


def organizations(request: HttpRequest, role: Role = Role.VIEWER) -> QuerySet[Organization]:
    """The organizations whose things this page may show."""
    user = request.user
    return access.organizations_of(user, role) if user.is_active else Organization.objects.none()


class MemberAdmin(admin.ModelAdmin):
    """Read-only, and only for members. Changes go through the verbs, from buttons of the page's own."""

    organization_path = "organization"
    actions = None
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        mine = organizations(request).values("pk")
        return super().get_queryset(request).filter(**{f"{self.organization_path}__in": mine})

    def has_module_permission(self, request: HttpRequest) -> bool:
        if "_inkover_member" not in vars(request):  # The admin asks several times for each model.
            vars(request)["_inkover_member"] = organizations(request).exists()
        return vars(request)["_inkover_member"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
