"""Deciding and rolling back over REST."""

from typing import Any

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from inkover_approvals import jobs
from inkover_approvals.models import Job
from inkover_approvals.receipts import COUNTED, LISTED, Receipt
from inkover_approvals.rollback import preview_redo, preview_rollback
from inkover_staging import changesets, origins, sql
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import Changeset, Decision, Op, Proposal, Status, Verb
from inkover_staging.rest.base import ApiViewSet

ITEMS = 1000


class Selecting(serializers.Serializer):
    proposals = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1), required=False, allow_empty=False
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # A misspelt `proposals` must not come to mean the whole changeset.
        if unknown := set(self.initial_data) - set(self.fields):
            raise serializers.ValidationError({min(unknown): f"Unknown field. There are: {', '.join(self.fields)}."})
        return attrs


class Approving(Selecting):
    token = serializers.IntegerField(min_value=0, required=False)
    replace_answers = serializers.BooleanField(required=False)
    apply_stale = serializers.BooleanField(required=False)


class Rejecting(Selecting):
    token = serializers.IntegerField(min_value=0, required=False)
    reason = serializers.CharField(required=False, allow_blank=True)


class Reverting(Selecting):
    token = serializers.CharField(required=False)
    restore = serializers.ListField(child=serializers.IntegerField(), required=False)


class RollingBack(Reverting):
    pause_schedule = serializers.BooleanField(required=False)


def receipt_data(receipt: Receipt, request: Request) -> dict[str, Any]:
    """Exact counts, and of each list a window that `?offset=` moves."""
    offset = serializers.IntegerField(min_value=0).run_validation(request.query_params.get("offset", 0))
    return {
        "decision": receipt.decision and receipt.decision.pk,
        "counts": dict.fromkeys([*LISTED, *COUNTED], 0) | receipt.counts(),
        **{name: [item._asdict() for item in getattr(receipt, name)[offset : offset + ITEMS]] for name in LISTED},
    }


class JobSerializer(serializers.ModelSerializer):
    done = serializers.SerializerMethodField()
    receipt = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = ["id", "verb", "changeset", "state", "total", "done", "error", "receipt"]

    def get_done(self, job: Job) -> int | None:
        return jobs.done_so_far(job)

    def get_receipt(self, job: Job) -> dict[str, Any] | None:
        return receipt_data(Receipt.of(job.decision), self.context["request"]) if job.state == Job.State.DONE else None


class ChangesetSerializer(serializers.ModelSerializer):
    run = serializers.IntegerField(source="run_number")
    counts = serializers.SerializerMethodField()
    token = serializers.IntegerField(source="organization.clock")

    class Meta:
        model = Changeset
        fields = ["id", "title", "run", "actor_name", "at", "running", "rolled_back_at", "token", "counts"]

    def get_counts(self, changeset: Changeset) -> dict[str, int]:
        return changesets.counts(changeset)


class Reversible(ApiViewSet):
    queryset = Changeset.objects.select_related("organization")

    @action(["GET", "POST"], detail=True)
    def rollback(self, request: Request, **kwargs: Any) -> Response:
        return self._preview(preview_rollback) if request.method != "POST" else self.decide(Verb.ROLL_BACK, RollingBack)

    @action(["GET", "POST"], detail=True)
    def redo(self, request: Request, **kwargs: Any) -> Response:
        return self._preview(preview_redo) if request.method != "POST" else self.decide(Verb.REDO, Reverting)

    def _preview(self, preview: Any) -> Response:
        asked = {
            name: values for name in ("proposals", "restore") if (values := self.request.query_params.getlist(name))
        }
        target, options = self._read(Reverting, asked)
        receipt = preview(target, actor=self.request.user, **options)
        readers = [reader._asdict() for reader in receipt.readers]
        more = {"token": receipt.token, "readers": readers, "schedule": origins.schedule_of(self.changeset)}
        return Response(receipt_data(receipt, self.request) | more)

    def _read(self, form: type[Selecting], data: Any) -> tuple[Any, dict[str, Any]]:
        self.changeset = self.get_object()
        serializer = form(data=data)
        serializer.is_valid(raise_exception=True)
        options = dict(serializer.validated_data)
        if (ids := options.pop("proposals", None)) is None:
            return self.changeset, options
        chosen = self.changeset.proposals.filter(sql.Among("id", ids))
        if strangers := set(ids).difference(chosen.values_list("id", flat=True)):
            raise InvalidInput(f"This changeset has no proposal {min(strangers)}.")
        return chosen, options

    def decide(self, verb: Verb, form: type[Selecting]) -> Response:
        target, options = self._read(form, self.request.data)
        if (
            verb in (Verb.APPROVE, Verb.REJECT)
            and target is self.changeset
            and target.running
            and "token" not in options
        ):
            raise Conflict("Its run is still going. Pass the `token` of the listing that you looked at.")
        result = jobs.submit(verb, target, actor=self.request.user, **options)
        if isinstance(result, Job):
            return Response(JobSerializer(result, context={"request": self.request}).data, 202)
        return Response(receipt_data(result, self.request))


class Changesets(mixins.ListModelMixin, mixins.RetrieveModelMixin, Reversible):
    serializer_class = ChangesetSerializer

    @action(["POST"], detail=True)
    def approve(self, request: Request, **kwargs: Any) -> Response:
        return self.decide(Verb.APPROVE, Approving)

    @action(["POST"], detail=True)
    def reject(self, request: Request, **kwargs: Any) -> Response:
        return self.decide(Verb.REJECT, Rejecting)

    @action(["GET"], detail=True)
    def proposals(self, request: Request, **kwargs: Any) -> Response:
        changeset = self.get_object()
        token = changeset.organization.clock
        found = changeset.proposals.filter(tick__lte=token).select_related("dataset")
        if status := request.query_params.get("status"):
            found = found.filter(status=serializers.ChoiceField(Status.values).run_validation(status))
        response = self.get_paginated_response(ProposalSerializer(self.paginate_queryset(found), many=True).data)
        response.data["token"] = token
        return response


class ProposalSerializer(serializers.ModelSerializer):
    dataset = serializers.SlugRelatedField("name", read_only=True)  # type: ignore[var-annotated]

    class Meta:
        model = Proposal
        fields = [
            "id",
            "dataset",
            "op",
            "key",
            "field",
            "value",
            "seen",
            "status",
            "final",
            "note",
            "reason",
            "confidence",
            "evidence",
        ]

    def to_representation(self, proposal: Proposal) -> dict[str, Any]:
        """A delete's `seen` is a digest over hidden values too."""
        return super().to_representation(proposal) | ({"seen": None} if proposal.op == Op.DELETE else {})


class Runs(Reversible):
    """A run is rolled back through its changeset."""

    lookup_field = "run_number"


class Jobs(mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Job.objects.defer("proposals")
    serializer_class = JobSerializer


class Decisions(ApiViewSet):
    queryset = Decision.objects.all()

    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        decision = self.get_object()
        about = {"verb": decision.verb, "actor_name": decision.actor_name, "at": decision.at}
        return Response(about | receipt_data(Receipt.of(decision), request))


router = SimpleRouter()
router.register("changesets", Changesets, "inkover-changeset")
router.register("runs", Runs, "inkover-run-changeset")
router.register("jobs", Jobs, "inkover-job")
router.register("decisions", Decisions, "inkover-decision")
