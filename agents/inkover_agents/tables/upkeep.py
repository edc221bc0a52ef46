"""Keeping what table runs and test cases hold in step with early endings and renamed columns."""

from typing import Any

from django.db import transaction
from django.dispatch import receiver

from inkover_agents.models import ACTIVE, Case, Crew, Errand, Pass, Question
from inkover_staging.models import Dataset
from inkover_staging.signals import column_renamed
from inkover_staging.tasks import ticked


@receiver(ticked)
def drop_abandoned_work(**kwargs: Any) -> None:
    for pk in Pass.objects.filter(finished=False).exclude(run__status__in=ACTIVE).values_list("pk", flat=True)[:5]:
        with transaction.atomic():
            Question.objects.filter(within=pk).delete()
            Errand.objects.filter(within=pk, error=None).delete()
            Crew.objects.filter(within=pk).delete()
            Pass.objects.filter(pk=pk).update(finished=True)


@receiver(column_renamed)
def rename_in_cases(*, dataset: Dataset, old: str, new: str, **kwargs: Any) -> None:
    cases = Case.objects.filter(agent__organization=dataset.organization_id).select_related("agent__live")
    for case in cases:
        body, rights = case.body, case.agent.version.definition.get("datasets") or {}
        meant = (
            [body["dataset"]] if "dataset" in body else [name for name in rights if (rights[name] or {}).get("write")]
        )
        if "record" in body and meant == [dataset.name]:
            for values in (body["record"], body["expect"].get("values", {}), body["expect"].get("not", {})):
                if old in values:
                    values[new] = values.pop(old)
            case.save(update_fields=["body"])
