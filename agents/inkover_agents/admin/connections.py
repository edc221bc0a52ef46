from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from inkover_agents import conf
from inkover_agents.admin.base import PagesAdmin
from inkover_agents.connections import verbs
from inkover_agents.models import Connection, Probe
from inkover_staging.admin.pages import attempt
from inkover_staging.errors import InkoverError
from inkover_staging.models import Organization

# A test that no worker has answered by then is shown as such.
PATIENCE = timedelta(seconds=60)


class ConnectionForm(forms.Form):
    name = forms.SlugField(max_length=50, help_text="Agents use the one called default, unless they name another.")
    provider = forms.ChoiceField(
        choices=[("openai", "OpenAI, or a server with its API"), ("anthropic", "Anthropic")],
        help_text="Ollama, vLLM and llama.cpp have OpenAI's API.",
    )
    model = forms.CharField(max_length=200, help_text="Its name, as the provider spells it.")
    base_url = forms.CharField(
        label="Address", required=False, help_text="Empty for the provider's own. Such as http://localhost:11434/v1."
    )
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    forget_key = forms.BooleanField(label="Forget the stored key", required=False)
    input_price = forms.FloatField(label="US dollars for a million input tokens", required=False, min_value=0)
    output_price = forms.FloatField(
        label="US dollars for a million output tokens",
        required=False,
        min_value=0,
        help_text="Leave both empty for the provider's list price.",
    )
    max_output_tokens = forms.IntegerField(label="Most tokens in one answer", required=False, min_value=16)
    organizations = forms.MultipleChoiceField(
        label="Only for",
        required=False,
        choices=lambda: Organization.objects.order_by("name").values_list("slug", "name"),
        help_text="With none chosen, every organization may use it.",
    )

    def __init__(self, data: Any, stored: Connection | None) -> None:
        super().__init__(data, initial=_initial(stored))
        self.stored = stored
        if stored and stored.encrypted_key:
            self.fields["api_key"].help_text = "Empty keeps the stored key. For another address, type it again."
        else:
            del self.fields["forget_key"]
        if Organization.objects.count() == 1 and not self.initial.get("organizations"):
            del self.fields["organizations"]

    def clean(self) -> None:
        if (self.cleaned_data.get("input_price") is None) != (self.cleaned_data.get("output_price") is None):
            raise forms.ValidationError("Give both prices, or neither.")

    @sensitive_variables()
    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        price = {"input": given["input_price"], "output": given["output_price"]}
        options = (self.stored.options if self.stored else {}) | {
            "price": None if price["input"] is None else price,
            "max_output_tokens": given["max_output_tokens"],
            "organizations": given.get("organizations") or None,
        }
        return {name: value for name, value in options.items() if value is not None} | {
            "name": given["name"],
            "model": f"{given['provider']}:{given['model'].removeprefix(given['provider'] + ':')}",
            "base_url": given["base_url"],
            "api_key": given["api_key"] or ("" if given.get("forget_key") else None),
        }


def _initial(stored: Connection | None) -> dict[str, Any]:
    if stored is None:
        return {} if conf.has_model("default") else {"name": "default"}
    provider, _, model = stored.model.partition(":")
    prices = {f"{side}_price": amount for side, amount in stored.options.get("price", {}).items()}
    return (
        stored.options
        | prices
        | {"name": stored.name, "provider": provider, "model": model, "base_url": stored.base_url}
    )


@admin.register(Connection)
class ConnectionAdmin(PagesAdmin):
    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and getattr(request.user, "is_superuser", False)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist_view, "changelist"),
            self.route("add/", self.edit_view, "add"),
            self.route("test/", self.test_view, "test", post=True),
            self.route("<int:pk>/change/", self.edit_view, "change"),
            self.route("<int:pk>/delete/", self.remove_view, "remove", post=True),
        ]

    def _admit(self, request: HttpRequest) -> None:
        if not self.has_module_permission(request):
            raise PermissionDenied

    def _back(self) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:inkover_agents_connection_changelist")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self._admit(request)
        try:
            declared, problem = conf.current().declared, ""
        except InkoverError as error:
            declared, problem = {}, str(error)
        probes = {probe.name: probe for probe in Probe.objects.all()}
        rows: list[dict[str, Any]] = [{"it": one, "probe": probes.get(name)} for name, one in declared.items()]
        for stored in Connection.objects.order_by("name"):
            hidden = stored.name in declared
            probe = None if hidden else probes.get(stored.name)
            rows.append({"it": conf.from_row(stored), "stored": stored, "hidden": hidden, "probe": probe})
        since = timezone.now() - PATIENCE
        waiting = any(probe.worked is None and probe.at > since for probe in probes.values())
        context = {"rows": rows, "problem": problem, "waiting": waiting, "since": since}
        return self.page(request, "connection/list", "Model connections", **context)

    @method_decorator(sensitive_post_parameters("api_key"))
    @sensitive_variables()
    def edit_view(self, request: HttpRequest, pk: int | None = None) -> HttpResponse:
        self._admit(request)
        stored = None if pk is None else get_object_or_404(Connection, pk=pk)
        form = ConnectionForm(request.POST or None, stored)
        if form.is_valid():
            try:
                saved = verbs.save_connection(**form.arguments(), actor=request.user, replacing=stored)
                verbs.probe_connection(saved.name, actor=request.user)
                return self._back()
            except InkoverError as error:
                form.add_error(None, str(error))
        title = f"The connection {stored}" if stored else "Connect a model"
        return self.page(request, "connection/edit", title, form=form, stored=stored)

    def test_view(self, request: HttpRequest) -> HttpResponse:
        attempt(request, verbs.probe_connection, request.POST.get("name", ""))
        return self._back()

    def remove_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        self._admit(request)
        attempt(request, verbs.delete_connection, get_object_or_404(Connection, pk=pk))
        messages.success(request, "The connection and its key are deleted.")
        return self._back()
