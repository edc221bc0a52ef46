"""What a page's script is told after it asks for a decision."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import JsonResponse
from django.urls import reverse

from inkover_approvals import jobs
from inkover_approvals.desk import deciding
from inkover_approvals.desk.controls import UNDOABLE
from inkover_approvals.models import Job
from inkover_approvals.receipts import Receipt
from inkover_staging.errors import InkoverError, NotAllowed, NotFound
from inkover_staging.words import counted


def replying(view: Callable[..., dict[str, Any]]) -> Callable[..., JsonResponse]:
    """As with a form, a wrong value is an answer and no HTTP error."""

    @wraps(view)
    def answer(*args: Any, **kwargs: Any) -> JsonResponse:
        try:
            return JsonResponse(view(*args, **kwargs))
        except InkoverError as error:
            refused = isinstance(error, NotAllowed | NotFound)
            return JsonResponse({"error": str(error), "code": error.code}, status=error.http_status if refused else 200)

    return answer


def reply(result: Receipt | Job) -> dict[str, Any]:
    if isinstance(result, Job):
        if result.state == Job.State.FAILED:
            return {"error": result.error}
        if result.state == Job.State.QUEUED:
            done = jobs.done_so_far(result)
            progress = "Waiting for a worker." if done is None else f"{done:,} done."
            message = f"Working on {counted(result.total, 'proposal')}. {progress} You can leave this page."
            return {"job": reverse("admin:inkover_job", args=[result.pk]), "message": message}
        result = Receipt.of(result.decision)
    answer: dict[str, Any] = {"message": deciding.in_words(result), "troubled": deciding.troubled(result)}
    if decision := result.decision:
        answer["wrote"] = bool(result.applied or result.restored)
        answer["receipt"] = reverse("admin:inkover_receipt", args=[decision.pk])
        if decision.verb in UNDOABLE and (result.applied or result.rejected or result.actions):
            answer["undo"] = reverse("admin:inkover_undo", args=[decision.pk])
    return answer
