import socket
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F, Value
from django.db.models.functions import Concat
from django.utils import timezone

from inkover import api
from inkover_agents import runs
from inkover_agents.drafts import trying, verbs
from inkover_approvals.desk import mail
from inkover_approvals.models import Mailing
from tests.verbs import approved, staged, update

pytestmark = pytest.mark.review_desk


@pytest.fixture
def tick(monkeypatch, settings, editor, viewer, outsider):
    settings.INKOVER_URL = "https://inkover.example"
    monkeypatch.setattr(mail, "SETTLE", timedelta(0))
    monkeypatch.setattr(mail.send_digest, "delay", mail.send_digest)
    User.objects.update(email=Concat(F("username"), Value("@example.com")))
    return mail.schedule


@pytest.fixture
def refusing():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def test_one_digest_tells_of_waiting_work_and_failed_runs(tick, shop, editor, mailoutbox):
    staged(editor, "products", update(shop.lamp, name="Private", price=12), title="Spring prices")
    run = api.start_run(api.save_agent({"name": "tidy", "instructions": "Go."}, actor=editor), actor=editor)
    runs.finish(run, "failed", "Private")
    tick()
    staged(editor, "products", update(shop.desk, price=60), title="Later")
    tick()
    [message] = mailoutbox
    assert (message.to, message.subject) == (
        ["editor@example.com"],
        "Inkover, Default: 2 proposals to review, 1 run failed",
    )
    assert "Spring prices: 2 proposals" in message.body and str(run) in message.body and "Private" not in message.body
    assert "https://inkover.example/admin/" in message.body
    Mailing.objects.update(due_at=timezone.now())
    tick()
    assert "Later" in mailoutbox[1].body and "Spring" not in mailoutbox[1].body


def test_no_mail_about_what_is_decided_or_when_switched_off(tick, shop, editor, mailoutbox, settings):
    approved(editor, "products", update(shop.lamp, price=12))
    tick()
    staged(editor, "products", update(shop.desk, price=60))
    settings.INKOVER_DIGEST_MINUTES = 0
    tick()
    assert mailoutbox == []


def test_a_digest_that_could_not_be_sent_is_tried_again(tick, refusing, shop, editor, mailoutbox, settings):
    staged(editor, "products", update(shop.lamp, price=12))
    working = settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", refusing.getsockname()[1]
    with pytest.raises(ConnectionRefusedError):
        tick()
    settings.EMAIL_BACKEND = working
    Mailing.objects.update(due_at=timezone.now())
    tick()
    assert len(mailoutbox) == 1


def test_a_failed_try_of_a_draft_alarms_nobody(tick, editor, mailoutbox, client):
    draft = verbs.open_draft(actor=editor, definition={"name": "tidy", "instructions": "Go."})
    runs.finish(trying.try_draft(draft, actor=editor), "failed", "No luck")
    tick()
    client.force_login(editor)
    overview = client.get("/admin/inkover_approvals/overview/")
    assert (mailoutbox, overview.status_code) == ([], 200) and "No luck" not in overview.text
