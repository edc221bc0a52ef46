"""Messages go only to a server that the test starts on loopback. Other addresses meet only the pure check."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks
from django.db import transaction
from django.utils import timezone

from inkover import api
from inkover_audit.models import Event
from inkover_staging.models import Webhook, WebhookMessage
from inkover_staging.webhooks import addresses, sending
from tests.interfaces.conftest import as_person, refusal
from tests.model_server import call
from tests.verbs import staged, update
from tests.workers import wait_for


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.got.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers), self.path))
        if self.server.status:
            self.send_response(self.server.status)
            self.send_header("Location", f"{self.server.url}/moved")
            self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.got, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/hooks"
        settings.INKOVER_WEBHOOK_URLS = [server.url]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def webhook(receiver, owner):
    return api.create_webhook(f"{receiver.url}/path-as-password", actor=owner)


def verified(receiver, webhook):
    """Each message, checked by the specification's own library."""
    return [standardwebhooks.Webhook(webhook.secret).verify(body, headers) for body, headers, _ in receiver.got]


def send_all():
    WebhookMessage.objects.update(due_at=timezone.now())
    sending.send_due()


def test_a_run_is_followed_to_its_rollback_with_no_value(receiver, webhook, model, editor, lamp):
    model.script(call("propose_changes", changes=[update(lamp, name="Light")]), "Renamed the Lamp.")
    definition = {"name": "tidy", "instructions": "Tidy.", "datasets": {"products": {"write": ["name"]}}}
    run = api.start_run(api.save_agent(definition, actor=editor), "See to the Lamp", actor=editor, wait=True)
    api.approve(run.changeset, actor=editor)
    api.rollback(run.changeset, actor=editor)
    assert receiver.got == []
    sending.send_due()

    messages = verified(receiver, webhook)
    assert [(message["type"], message["data"]["counts"]) for message in messages] == [
        ("run.finished", {"pending": 1}),
        ("review.needed", {"pending": 1}),
        ("proposals.decided", {"applied": 1}),
        ("changeset.rolled_back", {"restored": 1}),
    ]
    assert (messages[0]["data"]["run"], messages[3]["data"]["runs"]) == (run.pk, [run.pk])
    assert not any(text in str(messages) for text in ("Lamp", "Light"))
    assert not any(text in str(list(Event.objects.values())) for text in (webhook.secret, "path-as-password"))


def test_a_worker_sends_what_has_committed_and_nothing_else(workers, receiver, webhook, editor, outsider, lamp):
    with transaction.atomic():
        staged(editor, "products", update(lamp, price=1))
        transaction.set_rollback(True)
    staged(outsider, "accounts", {"op": "create", "values": {"name": "Theirs"}})
    changeset = staged(editor, "products", update(lamp, price=2))
    workers.beat()
    workers.start(settings={"INKOVER_WEBHOOK_URLS": [receiver.url]}, wait=False)

    wait_for(lambda: WebhookMessage.objects.get().state == "sent")
    assert [message["data"]["changeset"] for message in verified(receiver, webhook)] == [changeset.pk]


def test_many_stagings_make_few_messages(receiver, webhook, editor, lamp):
    changeset = staged(editor, "products", update(lamp, price=1))
    sending.send_due()
    for change in (update(lamp, name="Light"), update(lamp, stock=4)):
        api.stage(changeset, "products", [change], actor=editor)
        sending.send_due()
    assert len(receiver.got) == 1
    send_all()

    assert [message["data"]["counts"]["pending"] for message in verified(receiver, webhook)] == [1, 3]


@pytest.mark.parametrize("status", [500, 307, None], ids=["an error", "a redirect", "a hang-up"])
def test_a_failure_is_tried_again_under_the_same_id(receiver, webhook, editor, lamp, status):
    receiver.status = status
    staged(editor, "products", update(lamp, price=1))
    sending.send_due(), sending.send_due()
    assert (len(receiver.got), WebhookMessage.objects.get().state) == (1, "waiting")
    receiver.status = 200
    send_all()

    assert len({(headers["webhook-id"], path) for _, headers, path in receiver.got}) == 1
    assert (len(verified(receiver, webhook)), WebhookMessage.objects.get().state) == (2, "sent")


def test_an_address_that_is_no_longer_allowed_gets_nothing(receiver, webhook, owner, settings):
    client = as_person(owner)
    assert client.send(f"webhooks/{webhook.pk}/ping/").status_code == 202
    settings.INKOVER_WEBHOOK_URLS = []
    for _ in range(len(sending.RETRY_SECONDS) + 1):
        send_all()

    [message] = client.listed(f"webhooks/{webhook.pk}/messages/")
    assert (receiver.got, message["state"], "does not allow" in message["error"]) == ([], "failed", True)
    assert Event.objects.filter(name="webhook.failed").count() == 1


def test_an_owner_adds_one_for_some_topics(receiver, owner, script, editor, lamp):
    client = as_person(owner)
    assert refusal(script.send("webhooks/", url=receiver.url)) == (403, "permission_denied")
    assert refusal(client.send("webhooks/", url=f"{receiver.url}-other")) == (400, "invalid")
    created = client.send("webhooks/", url=receiver.url, topics=["proposals.decided"]).json()
    api.reject(staged(editor, "products", update(lamp, price=1)), reason="Private words", actor=editor)
    sending.send_due()

    [message] = verified(receiver, Webhook.objects.get())
    assert created["secret"] == Webhook.objects.get().secret
    assert created["secret"][6:] not in str(list(Webhook.objects.values()))
    assert (message["data"]["verb"], "Private" in str(message)) == ("reject", False)
    assert ("secret" in client.listed("webhooks/")[0], script.listed("webhooks/")) == (False, [])
    assert client.delete(f"/api/v1/webhooks/{created['id']}/").status_code == 204


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://hooks.example/team", True),
        ("https://HOOKS.example:443/team/a?b=c", True),
        ("http://hooks.example/team", False),
        ("https://hooks.example:8443/team", False),
        ("https://hooks.example/teams", False),
        ("https://hooks.example/team/../other", False),
        ("https://hooks.example/team/%2e%2e/other", False),
        ("https://hooks.example.other.example/team", False),
        ("https://hooks.example@other.example/team", False),
        ("https://other.example\\@hooks.example/team", False),
        ("https://hooks.example/team\n", False),
        ("https://[", False),
    ],
)
def test_the_allow_list(url, allowed):
    assert (addresses.is_allowed(url, ["https://hooks.example/team/"]), addresses.is_allowed(url, [])) == (
        allowed,
        False,
    )
