from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from inkover_staging import access, administration
from inkover_staging.admin.pages import PageAdmin, attempt, holds
from inkover_staging.models import Organization, Role

RIGHTS = {
    Role.VIEWER: "sees everything",
    Role.REVIEWER: "also decides and rolls back",
    Role.EDITOR: "also defines and runs agents",
    Role.OWNER: "also gives roles and sets budgets",
}


class RoleForm(forms.Form):
    username = forms.CharField()
    role = forms.ChoiceField(choices=Role.choices)


@admin.register(Organization)
class OrganizationAdmin(PageAdmin):
    organization_path = "pk"
    list_display = ["name", "slug", "members"]
    search_fields = ["name", "slug"]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).annotate(size=Count("memberships"))

    def members(self, organization: Any) -> int:
        return organization.size

    def has_add_permission(self, request: HttpRequest) -> bool:
        return getattr(request.user, "is_superuser", False)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("<int:pk>/role/", self.role_view, "inkover_role", post=True),
            self.url("<int:pk>/rename/", self.rename_view, "inkover_rename", post=True),
            *super().get_urls(),
        ]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = forms.modelform_factory(Organization, fields=["name", "slug"])(request.POST or None)
        if form.is_valid() and (made := attempt(request, administration.create_organization, **form.cleaned_data)):
            return redirect("admin:inkover_staging_organization_change", made.pk)
        return self.render(request, "inkover/organization_add", "Add an organization", form=form)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        organization = self.find(request, object_id)
        members = sorted(organization.memberships.select_related("user"), key=lambda member: member.user.get_username())
        owns = holds(request, organization.pk, Role.OWNER)
        context = {
            "organization": organization,
            "members": members,
            "owns": owns,
            "rights": RIGHTS,
            "policy": access.policy(),
        }
        return self.render(request, "inkover/organization", organization.name, **context)

    history_view = change_view

    def role_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        organization, form = self.find(request, pk), RoleForm(request.POST)
        if not form.is_valid():
            messages.error(request, "Give a username and a role.")
            return redirect("admin:inkover_staging_organization_change", pk)
        name, role = form.cleaned_data["username"], None if "remove" in request.POST else form.cleaned_data["role"]
        if user := attempt(request, administration.set_role, organization, name, role):
            messages.success(
                request, f"“{name}” now has the role {role}." if role else f"“{name}” is no longer a member."
            )
            if role and not user.is_staff:
                messages.warning(request, f"To open these pages, “{name}” also needs staff status on their account.")
        if not holds(request, pk, Role.VIEWER):
            return redirect("admin:index")
        return redirect("admin:inkover_staging_organization_change", pk)

    def rename_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        name = request.POST.get("name", "").replace("\0", "").strip()
        attempt(request, administration.rename_organization, self.find(request, pk), name)
        return redirect("admin:inkover_staging_organization_change", pk)
