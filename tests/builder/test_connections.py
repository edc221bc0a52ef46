import io

import pytest
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.utils import timezone
from playwright.sync_api import expect

from inkover import api
from inkover_agents import conf
from inkover_agents.admin.connections import PATIENCE
from inkover_agents.connections import probing, verbs
from inkover_agents.models import Connection, Probe
from inkover_staging import encryption
from tests.model_server import ModelServer, error, say
from tests.workers import free_port

pytestmark = pytest.mark.builder

PAGE = "/admin/inkover_agents/connection/"
KEY = "sk-typed-into-the-page-0123456789"


@pytest.fixture
def root(organization, client):
    user = get_user_model().objects.create_superuser("root")
    client.force_login(user)
    return user


@pytest.fixture
def server(settings, monkeypatch):
    """A model that neither the settings nor the environment know of."""
    settings.INKOVER_MODEL = None
    monkeypatch.delenv("INKOVER_MODEL", raising=False)
    with ModelServer() as server:
        yield server


@pytest.fixture
def save(root, server, client):
    """Sends the form, lets the test be made as a worker would, and gives the page that follows."""

    def send(path="add/", **given):
        form = {"name": "default", "provider": "openai", "model": "m", "base_url": f"{server.url}/v1", "api_key": KEY}
        response = client.post(PAGE + path, form | given)
        for probe in Probe.objects.all():
            probing.answer(probe.pk)
        return client.get(PAGE).text if response.status_code == 302 else response.text

    return send


def edit():
    return f"{Connection.objects.get().pk}/change/"


def run(actor):
    return api.start_run(api.save_agent({"name": "a", "instructions": "Hi."}, actor=actor), actor=actor, wait=True)


def test_a_running_worker_tests_a_new_connection_and_then_uses_it(server, workers, root, visit):
    workers.start()
    server.script("Hello there")
    page = visit(root, f"{PAGE}add/")
    page.get_by_label("Model:").fill("m")
    page.get_by_label("Address:").fill(f"{server.url}/v1")
    page.get_by_label("API key:").fill(KEY)
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("It answered “Hello there”")).to_be_visible(timeout=90_000)
    assert run(root).output == "Hello there"
    assert [request.headers["authorization"] for request in server.requests] == [f"Bearer {KEY}"] * 2
    assert server.requests[0].max_tokens == probing.TOKENS


def test_the_key_is_in_no_page_dump_or_log(save, server, client, caplog):
    caplog.set_level("DEBUG")
    assert not conf.has_model()
    server.script(error(400, f"Bad request from {KEY}."))
    pages = [save(), client.get(PAGE + edit()).text, save(), save(name="not a name")]
    call_command("dumpdata", "inkover_agents", "inkover_audit", stdout=(dump := io.StringIO()))
    assert conf.has_model()
    assert "answered 400" in pages[0] and "already a connection" in pages[2] and "connection.saved" in dump.getvalue()
    assert KEY not in "".join([*pages, dump.getvalue(), caplog.text, repr(conf.current().models)])


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(401), "refused the API key"),
        (error(404, "No such model."), "name and the base URL"),
        (say("", raw="<html><title>Welcome</title></html>"), "no chat answer"),
    ],
)
def test_a_failure_is_explained(save, server, reply, said):
    server.script(reply)
    assert said in save()


def test_a_server_that_is_down_is_explained(save):
    assert "cannot be reached" in save(base_url=f"http://127.0.0.1:{free_port()}/v1")


def test_a_test_that_no_worker_takes_says_so(save, root, client):
    save()
    verbs.probe_connection("default", actor=root)
    assert 'http-equiv="refresh"' in client.get(PAGE).text
    Probe.objects.update(at=timezone.now() - PATIENCE)
    assert "No worker has taken the test" in client.get(PAGE).text


def test_the_stored_key_goes_to_no_other_address(save, server):
    save()
    assert "Works" in save(edit(), api_key="", model="other")
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    with ModelServer() as other:
        for change in ({"base_url": other.url}, {"base_url": f"{server.url}/v2"}, {"provider": "anthropic"}):
            assert "Type the key again" in save(edit(), api_key="", **change)
        assert other.requests == []
        assert "Works" in save(edit(), api_key="", base_url=other.url, forget_key="on")
        assert other.requests[0].headers["authorization"] == "Bearer none"


def test_a_stored_connection_takes_nothing_from_the_environment(save, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-operators")
    save(provider="anthropic", base_url=server.url, api_key="${ANTHROPIC_API_KEY}")
    save(edit(), provider="anthropic", base_url=server.url, api_key="", forget_key="on")
    first, second = (str(request.headers) for request in server.requests)
    assert "${ANTHROPIC_API_KEY}" in first and "the-operators" not in first + second


def test_a_new_secret_key(save, root, client, settings):
    save()
    old, settings.SECRET_KEY = settings.SECRET_KEY, "new" * 20
    client.force_login(root)
    assert "cannot be decrypted" in client.get(PAGE).text
    with pytest.raises(api.InkoverError, match="SECRET_KEY_FALLBACKS, or type the key again"):
        run(root)
    settings.SECRET_KEY_FALLBACKS = [old]
    assert conf.current().connection("default", "default").api_key == KEY
    encryption.encrypt_anew(using="default")
    settings.SECRET_KEY_FALLBACKS = []
    assert conf.current().connection("default", "default").api_key == KEY


def test_stored_connections_join_those_of_the_settings(save, elsewhere, settings, client):
    settings.INKOVER_AGENTS = {"models": {"default": {"model": "openai:theirs"}}}
    assert "settings already have" in save()
    assert "From the operator" in save(name="mine", organizations=["elsewhere"], input_price=1, output_price=2)
    assert conf.current().connection("mine", "elsewhere").price == {"input": 1, "output": 2}
    assert (conf.has_model("mine", "elsewhere"), conf.has_model("mine", "default")) == (True, False)
    client.post(f"{PAGE}{Connection.objects.get().pk}/delete/")
    assert list(conf.current().models) == ["default"]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"base_url": "localhost:11434"}, "plain http or https URL"),
        ({"base_url": "", "api_key": ""}, "or the address of a server"),
        ({"api_key": "sk-…"}, "character that no key has"),
        ({"input_price": 1}, "both prices"),
    ],
)
def test_bad_input_saves_nothing(save, given, said):
    assert said in save(**given)
    assert not Connection.objects.exists()


def test_an_owner_may_not(owner, server):
    with pytest.raises(api.InkoverError, match="Only a superuser"):
        verbs.save_connection("default", "openai:m", base_url=server.url, actor=owner)


def test_a_test_measures_the_prompt_that_the_server_adds(server, save, root):
    server.script(say("OK", usage=(250_000, 1)))
    save()
    assert "Its server may add 250,000 tokens" in run(root).reason and len(server.requests) == 1
    server.script("OK")
    save(edit())
    assert run(root).status == "succeeded"
