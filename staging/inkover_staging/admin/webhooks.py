from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import PageAdmin, attempt, chosen_organization, holds
from inkover_staging.models import Role, Webhook
from inkover_staging.webhooks import addresses, verbs

SHOWN = 10


@admin.register(Webhook)
class WebhookAdmin(PageAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Webhook]:
        return Webhook.objects.filter(organization__in=organizations(request, Role.OWNER))

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return super().get_model_perms(request) if organizations(request, Role.OWNER).exists() else {}

    def get_urls(self) -> list[URLPattern]:
        return [
            self.url("", self.changelist_view, "inkover_staging_webhook_changelist"),
            self.url("<int:pk>/", self.act_view, "inkover_webhook", post=True),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        (organization, mine), created = chosen_organization(request), None
        if request.method == "POST":
            url, topics = request.POST.get("url", ""), request.POST.getlist("topics")
            created = attempt(request, verbs.create_webhook, url, topics=topics, organization=organization)
        webhooks = self.get_queryset(request).filter(organization=organization).order_by("pk")
        return self.render(
            request,
            "inkover/webhooks",
            "Webhooks",
            organization=organization,
            organizations=mine,
            owns=holds(request, organization.pk, Role.OWNER),
            webhooks=[(webhook, webhook.messages.order_by("-pk")[:SHOWN]) for webhook in webhooks],
            created=created,
            given="" if created else request.POST.get("url", ""),
            topics=Webhook.Topic.choices,
            any_allowed=bool(addresses.allowed_prefixes()),
        )

    def act_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        deleting = "delete" in request.POST
        attempt(request, verbs.delete_webhook if deleting else verbs.ping_webhook, self.find(request, pk))
        messages.success(request, "The webhook is deleted." if deleting else "A worker sends it in a few seconds.")
        return redirect(f"{self.admin_site.name}:inkover_staging_webhook_changelist")
