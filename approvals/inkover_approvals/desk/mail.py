"""A digest for each organization's reviewers, when work waits or a run has failed.

It reads the audit log, which tells of runs without this app having to know the one that makes them.
"""

from datetime import timedelta
from typing import Any

import django
from celery import shared_task
from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import PermissionsMixin
from django.core import mail
from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.urls import reverse
from django.utils import timezone

from inkover_approvals.models import Mailing
from inkover_audit.models import Event
from inkover_staging import access, sql
from inkover_staging.models import Changeset, Organization, Role, Status, Tally
from inkover_staging.words import counted

# Events are left this long: by then they have committed, and someone who is at the desk has had a chance to look.
SETTLE = timedelta(minutes=1)
OLD = timedelta(days=7)
LISTED = 20
STAGED, ENDED = "changeset.staged", ("run.finished", "run.stopped")


def _interval() -> timedelta | None:
    """None if no mail is to be sent."""
    minutes = getattr(settings, "INKOVER_DIGEST_MINUTES", 30)
    return timedelta(minutes=minutes) if minutes and _is_configured(settings) else None


def _is_configured(given: Any) -> bool:
    """Django's own default, a server on this machine, is not a configuration."""
    if django.VERSION >= (6, 1) and given.is_overridden("MAILERS"):  # The older settings then cannot be read.
        return "default" in given.MAILERS
    return ".smtp." not in given.EMAIL_BACKEND or given.is_overridden("EMAIL_HOST")


def _news(organization: Any, after: Any) -> QuerySet[Event]:
    return Event.objects.filter(organization_id=organization, pk__gt=after, at__lte=timezone.now() - SETTLE)


def schedule(**kwargs: Any) -> None:
    """On each tick. A slow mail server must not hold that up, so a task does the sending."""
    if (interval := _interval()) is None:
        return
    now = timezone.now()
    for organization in Organization.objects.exclude(pk__in=Mailing.objects.values("organization")):
        Mailing.objects.get_or_create(organization=organization, defaults={"due_at": now})
    for mailing in Mailing.objects.filter(Exists(_news(OuterRef("organization"), OuterRef("told"))), due_at__lte=now):
        if Mailing.objects.filter(pk=mailing.pk, due_at=mailing.due_at).update(due_at=now + interval):
            send_digest.delay(mailing.pk)


@shared_task(name="inkover.digest", ignore_result=True)
def send_digest(mailing_id: int) -> None:
    """If the server refuses it, the same news is tried again when the next digest is due."""
    mailing = Mailing.objects.select_related("organization").get(pk=mailing_id)
    news = _news(mailing.organization_id, mailing.told)
    if (last := news.order_by("-pk").values_list("pk", flat=True).first()) is None:
        return
    subject, body = _write(mailing.organization, news.filter(pk__lte=last, at__gt=timezone.now() - OLD))
    if body:
        mail.send_mass_mail([(subject, body, None, [address]) for address in _addresses(mailing.organization)])
    Mailing.objects.filter(pk=mailing_id).update(told=last, **({} if body else {"due_at": timezone.now() + SETTLE}))


def _write(organization: Organization, news: QuerySet[Event]) -> tuple[str, str]:
    """It names runs and counts proposals. No value and no reason leaves by mail."""
    staged = {int(pk) for pk in news.filter(name=STAGED).values_list("subject_id", flat=True).distinct()}
    ended = list(news.filter(name__in=ENDED).values_list("subject_id", "subject_name", "data"))
    ready = Q(sql.Among("id", staged), run_number=None) | Q(sql.Among("run_number", [int(pk) for pk, _, _ in ended]))
    tallies = Tally.objects.filter(changeset__in=Changeset.objects.filter(ready), status=Status.PENDING, count__gt=0)
    waiting = list(tallies.values_list("changeset", "changeset__title").annotate(Sum("count")).order_by("-changeset"))
    failed = [name for _, name, data in ended if data and data.get("status") == "failed"]
    told, lines = [], []
    if waiting:
        told.append(f"{counted(sum(count for _, _, count in waiting), 'proposal')} to review")
        lines += [
            "Waiting for review:",
            *(f"- {title}: {counted(n, 'proposal')}" for _, title, n in waiting[:LISTED]),
            "",
        ]
    if failed:
        told.append(f"{counted(len(failed), 'run')} failed")
        lines += ["Failed:", *(f"- {name}" for name in failed[:LISTED]), ""]
    if lines and (site := getattr(settings, "INKOVER_URL", "")):
        lines.append(f"{site}{reverse('admin:inkover_home')}?org={organization.slug}")
    return " ".join(f"Inkover, {organization}: {', '.join(told)}".split()), "\n".join(lines)


def _addresses(organization: Organization) -> list[str]:
    """Those who can decide. In the default organization that takes in superusers, who need no membership."""
    members = organization.memberships.exclude(role=Role.VIEWER).select_related("user")
    users, model = [member.user for member in members], get_user_model()
    if access.policy():  # It answers for one user at a time, and only staff can open the queue.
        staff = [
            user for user in model._default_manager.iterator() if user.is_active and getattr(user, "is_staff", False)
        ]
        staff = [user for user in staff if not getattr(user, "is_superuser", False)]
        users = [user for user in staff if access.role_of(user, organization.pk) not in (None, Role.VIEWER)]
    if organization.slug == Organization.DEFAULT and issubclass(model, PermissionsMixin):
        users += model._default_manager.filter(is_superuser=True)
    return sorted({getattr(user, model.get_email_field_name(), "") or "" for user in users if user.is_active} - {""})
