"""A receipt as REST gives it."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_approvals.receipts import COUNTED, LISTED, Receipt
from inkover_staging.models import Job
from inkover_staging.rest.jobs import AcceptedSerializer, accepted
from inkover_staging.rest.shapes import Id, checked

ITEMS = 1000


class Window(serializers.Serializer):
    offset = Id(default=0, help_text=f"Each list of a receipt shows {ITEMS:,} items from here.")


class ItemSerializer(serializers.Serializer):
    proposal = serializers.IntegerField()
    dataset = serializers.CharField()
    key = serializers.CharField()
    field = serializers.CharField()
    before = serializers.CharField(allow_null=True)
    after = serializers.CharField(allow_null=True)
    op = serializers.CharField()
    reason = serializers.CharField()
    by = serializers.CharField(help_text="Whose later work a kept item is.")
    tickable = serializers.BooleanField(help_text="Whether `restore` would put it through anyway.")


class ReceiptSerializer(serializers.Serializer):
    decision = serializers.IntegerField(allow_null=True, help_text="Null if there was nothing to do.")
    counts = serializers.DictField(child=serializers.IntegerField())

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {name: ItemSerializer(many=True) for name in LISTED}


class ReaderSerializer(serializers.Serializer):
    changeset = serializers.IntegerField()
    title = serializers.CharField()
    run = serializers.IntegerField(allow_null=True)
    values = serializers.IntegerField()


class PreviewSerializer(ReceiptSerializer):
    token = serializers.CharField(help_text="Given this, the POST does exactly what is shown here, or nothing.")
    readers = ReaderSerializer(many=True, help_text="Later runs that read what this undoes.")
    schedule = serializers.CharField(allow_null=True, help_text="The one that `pause_schedule` would pause.")


def receipt_data(receipt: Receipt, request: Request) -> dict[str, Any]:
    """Exact counts, and of each list a window that `?offset=` moves."""
    offset = checked(Window, request.query_params)["offset"]
    return {
        "decision": receipt.decision and receipt.decision.pk,
        "counts": dict.fromkeys([*LISTED, *COUNTED], 0) | receipt.counts(),
        **{name: [item._asdict() for item in getattr(receipt, name)[offset : offset + ITEMS]] for name in LISTED},
    }


class JobSerializer(AcceptedSerializer):
    receipt = ReceiptSerializer(allow_null=True, help_text="That of a decision, once it is done.")

    class Meta:
        model = Job
        fields = [*AcceptedSerializer.Meta.fields, "error", "receipt", "result"]

    def to_representation(self, job: Job) -> dict[str, Any]:
        has_decided = job.state == Job.State.DONE and job.result is None
        receipt = receipt_data(Receipt.of(job.decision), self.context["request"]) if has_decided else None
        return super().to_representation(job) | {"receipt": receipt}


DECIDED = {200: ReceiptSerializer, 202: AcceptedSerializer}


def decided(result: Receipt | Job, request: Request) -> Response:
    return accepted(result) if isinstance(result, Job) else Response(receipt_data(result, request))
