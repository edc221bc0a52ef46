"""Deciding and rolling back over REST."""

from typing import Any

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from inkover_approvals import jobs
from inkover_approvals.approve import correct
from inkover_approvals.rest_answers import Answers, Decisions
from inkover_approvals.rest_receipts import (
    DECIDED,
    JobSerializer,
    PreviewSerializer,
    ReceiptSerializer,
    Window,
    decided,
    receipt_data,
)
from inkover_approvals.rollback import preview_redo, preview_rollback
from inkover_staging import origins, sql
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import Changeset, Job, Proposal, Verb
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.gates import body_of
from inkover_staging.rest.shapes import Body, Id, checked, described


class Selecting(Body):
    proposals = serializers.ListField(child=Id(), required=False, allow_empty=False, help_text="Without it: all.")


class Approving(Selecting):
    token = Id(required=False)
    replace_answers = serializers.BooleanField(required=False)
    apply_stale = serializers.BooleanField(required=False)


class Rejecting(Selecting):
    token = Id(required=False)
    reason = serializers.CharField(required=False, allow_blank=True)


class Reverting(Selecting):
    token = serializers.CharField(required=False)
    restore = serializers.ListField(child=Id(), required=False)


class RollingBack(Reverting):
    pause_schedule = serializers.BooleanField(required=False)


class Previewing(Window):
    proposals = serializers.ListField(child=Id(), required=False)
    restore = serializers.ListField(child=Id(), required=False)


class Correcting(Body):
    value = serializers.JSONField(allow_null=True, help_text="For a create, an object of the fields to change.")
    token = Id(required=False)
    apply_stale = serializers.BooleanField(required=False)


class Reversible(ApiViewSet):
    queryset = Changeset.objects.select_related("organization")

    @described(PreviewSerializer, query=Previewing, method="GET")
    @described(DECIDED, body=RollingBack, method="POST")
    @action(["GET", "POST"], detail=True)
    def rollback(self, request: Request, **kwargs: Any) -> Response:
        """GET previews, and writes nothing. POST rolls back, and keeps later work by anyone else."""
        return self._preview(preview_rollback) if request.method != "POST" else self.decide(Verb.ROLL_BACK, RollingBack)

    @described(PreviewSerializer, query=Previewing, method="GET")
    @described(DECIDED, body=Reverting, method="POST")
    @action(["GET", "POST"], detail=True)
    def redo(self, request: Request, **kwargs: Any) -> Response:
        """Reverse a rollback, under the same rules. GET previews."""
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
        checked(Window, self.request.query_params)  # Before the decision, not after it.
        options = checked(form, data)
        if (ids := options.pop("proposals", None)) is None:
            return self.changeset, options
        chosen = self.changeset.proposals.filter(sql.Among("id", ids))
        if strangers := set(ids).difference(chosen.values_list("id", flat=True)):
            raise InvalidInput(f"This changeset has no proposal {min(strangers)}.")
        return chosen, options

    def decide(self, verb: Verb, form: type[Selecting]) -> Response:
        target, options = self._read(form, body_of(self.request))
        if (
            verb in (Verb.APPROVE, Verb.REJECT)
            and target is self.changeset
            and target.running
            and "token" not in options
        ):
            raise Conflict("Its run is still going. Pass the `token` of the listing that you looked at.")
        return decided(jobs.submit(verb, target, actor=self.request.user, **options), self.request)


class Changesets(Reversible):
    @action(["POST"], detail=True)
    @described(DECIDED, body=Approving)
    def approve(self, request: Request, **kwargs: Any) -> Response:
        """Apply its proposals, or some of them. A large decision answers 202 with a job to poll."""
        return self.decide(Verb.APPROVE, Approving)

    @action(["POST"], detail=True)
    @described(DECIDED, body=Rejecting)
    def reject(self, request: Request, **kwargs: Any) -> Response:
        """Reject its proposals, or some of them. Later runs are given the reason."""
        return self.decide(Verb.REJECT, Rejecting)

    @action(["POST"], detail=True)
    @described(DECIDED)
    def confirm(self, request: Request, **kwargs: Any) -> Response:
        """Apply the caller's own edits to an export, as their answers."""
        return decided(jobs.submit_confirm(self.get_object(), actor=request.user), request)


class Runs(Reversible):
    """A run is rolled back through its changeset."""

    lookup_field = "run_number"


class Proposals(ApiViewSet):
    queryset = Proposal.objects.all()
    organization_path = "changeset__organization"

    @action(["POST"], detail=True)
    @described(ReceiptSerializer, body=Correcting)
    def correct(self, request: Request, pk: str) -> Response:
        """Apply a value of your own in its place."""
        proposal = self.get_object()
        return Response(receipt_data(correct(proposal, actor=request.user, **self.body(Correcting)), request))


class Jobs(mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Job.objects.defer("proposals", "options")
    serializer_class = JobSerializer


router = SimpleRouter()
router.register("changesets", Changesets, "inkover-changeset")
router.register("runs", Runs, "inkover-run-changeset")
router.register("proposals", Proposals, "inkover-proposal")
router.register("jobs", Jobs, "inkover-job")
router.register("decisions", Decisions, "inkover-decision")
router.register("datasets", Answers, "inkover-answer")
