"""The reply to a call whose work has gone to a worker."""

from django.urls import reverse
from rest_framework import serializers
from rest_framework.response import Response

from inkover_staging import jobs
from inkover_staging.models import Job
from inkover_staging.rest.shapes import Shown


class AcceptedSerializer(Shown):
    done = serializers.SerializerMethodField(help_text="Null while it waits for a worker.")

    class Meta:
        model = Job
        fields = ["id", "verb", "changeset", "state", "total", "done"]

    def get_done(self, job: Job) -> int | None:
        return jobs.done_so_far(job)


def accepted(job: Job) -> Response:
    poll = {"Location": reverse("inkover-api:inkover-job-detail", args=[job.pk])}
    return Response(AcceptedSerializer(job).data, 202, headers=poll)
