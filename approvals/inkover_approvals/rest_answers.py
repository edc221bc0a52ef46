"""A person's own word over REST: their decisions so far, and their answers."""

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_approvals import answers, jobs
from inkover_approvals.receipts import Receipt
from inkover_approvals.rest_receipts import DECIDED, ReceiptSerializer, Window, decided, receipt_data
from inkover_staging.models import Decision, Verb
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.datasets import ByDataset
from inkover_staging.rest.shapes import Body, Id, Shown, described


class DecisionSerializer(Shown):
    class Meta:
        model = Decision
        fields = ["id", "verb", "changeset", "reason", "actor_name", "at"]


class DecisionReceiptSerializer(ReceiptSerializer):
    verb = serializers.ChoiceField(Verb.values)
    actor_name = serializers.CharField()
    at = serializers.DateTimeField()


class DecisionFilters(serializers.Serializer):
    verb = serializers.ChoiceField(Verb.values, required=False)
    changeset = Id(required=False)
    actor = serializers.CharField(source="actor_name", required=False)


class Decisions(mixins.ListModelMixin, ApiViewSet):
    """Decisions, newest first."""

    queryset = Decision.objects.all()
    serializer_class = DecisionSerializer
    filters = DecisionFilters

    @described(DecisionReceiptSerializer, query=Window)
    def retrieve(self, request: Request, pk: str) -> Response:
        """Its receipt."""
        decision = self.get_object()
        return Response({**DecisionSerializer(decision).data, **receipt_data(Receipt.of(decision), request)})

    @action(["POST"], detail=True)
    @described(DECIDED)
    def undo(self, request: Request, pk: str) -> Response:
        """Take back your own approval, correction or rejection. Its proposals return to the queue."""
        return decided(jobs.submit_undo(self.get_object(), actor=request.user), request)


class Editing(Body):
    key = serializers.JSONField()
    values = serializers.DictField(child=serializers.JSONField(allow_null=True), allow_empty=False)


class Releasing(Body):
    keys = serializers.ListField(child=serializers.JSONField(), required=False, help_text="Without it: every record.")
    columns = serializers.ListField(child=serializers.CharField(), required=False, help_text="Without it: all.")


class Answers(ByDataset):
    @action(["POST"], detail=True)
    @described(ReceiptSerializer, body=Editing)
    def edit(self, request: Request, name: str) -> Response:
        """Write your own values to a record. They are answers, which win over later runs."""
        receipt = answers.edit(self.dataset(name), actor=request.user, **self.body(Editing))
        return Response(receipt_data(receipt, request))

    @action(["POST"], detail=True)
    @described(DECIDED, body=Releasing)
    def release(self, request: Request, name: str) -> Response:
        """Let runs change these cells again. Their values stay."""
        dataset, given = self.dataset(name), self.body(Releasing)
        result = jobs.submit_release(dataset, actor=request.user, keys=given.get("keys"), fields=given.get("columns"))
        return decided(result, request)
