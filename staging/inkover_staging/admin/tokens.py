from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse

from inkover_staging import tokens
from inkover_staging.admin.pages import PageAdmin, attempt, chosen_organization, holds
from inkover_staging.datasets import datasets_in
from inkover_staging.documents import library
from inkover_staging.models import Organization, Role, Token

RIGHTS: dict[str, Any] = {"stage": None, "read": {"write": []}}


class TokenForm(forms.Form):
    name = forms.CharField(max_length=tokens.MAX_NAME_LENGTH)
    days = forms.IntegerField()
    limit = forms.IntegerField(required=False)


@admin.register(Token)
class TokenAdmin(PageAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request) & tokens.visible_to(request.user)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("", self.changelist_view, "inkover_staging_token_changelist"),
            self.url("<int:pk>/revoke/", self.revoke_view, "inkover_token_revoke", post=True),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """The reply to the POST shows the new token. A redirect would have to store it somewhere."""
        organization, mine = chosen_organization(request)
        secret = self._create(request, organization) if request.method == "POST" else None
        found = self.get_queryset(request).filter(organization=organization).select_related("user").order_by("-pk")
        return self.render(
            request,
            "inkover/tokens",
            "API tokens",
            organization=organization,
            organizations=mine,
            tokens=sorted(found, key=lambda token: token.state != "active"),
            secret=secret,
            for_agent="agent" in request.POST,
            given={} if secret else request.POST,
            datasets=list(datasets_in(organization)) if holds(request, organization.pk, Role.EDITOR) else None,
            collections=library.Library(organization.pk).names(),
            api=request.build_absolute_uri(reverse("inkover-api:docs")).removesuffix("docs/"),
            defaults={"days": tokens.DAYS, "limit": tokens.LIMIT},
        )

    def _create(self, request: HttpRequest, organization: Organization) -> str | None:
        if not (form := TokenForm(request.POST)).is_valid():
            messages.error(request, " ".join(f"{field.label}: {field.errors[0]}" for field in form if field.errors))
            return None
        chosen = {name: request.POST.get(f"dataset:{name}", "") for name in datasets_in(organization)}
        rights = {name: RIGHTS[right] for name, right in chosen.items() if right in RIGHTS}
        datasets = rights if "agent" in request.POST else None
        given = form.cleaned_data | {"datasets": datasets, "documents": request.POST.getlist("documents")}
        return attempt(request, tokens.create_token, organization=organization, **given)

    def revoke_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        attempt(request, tokens.revoke_token, token := self.find(request, pk))
        messages.success(request, f"{token} is revoked.")
        return redirect(f"{self.admin_site.name}:inkover_staging_token_changelist")
