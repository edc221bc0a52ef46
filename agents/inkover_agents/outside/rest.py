"""Reading and staging over REST, for a person's script or an agent token. The latter's changeset belongs to a run."""

import json
from collections import Counter
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents import schemas
from inkover_agents.models import StepKind
from inkover_agents.outside import runs as outside
from inkover_agents.runtime.journal import Journal
from inkover_agents.tools import filters
from inkover_staging import access, changesets, effective, garbage, sql, stage
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import ChangesetClosed, InvalidInput, NotAllowed, NotFound
from inkover_staging.models import Changeset, Role, Token
from inkover_staging.rest.changesets import ChangesetSerializer, ChangesetViewSet
from inkover_staging.rest.datasets import ByDataset
from inkover_staging.rest.repeats import Outcomes, idempotent
from inkover_staging.rest.shapes import Body, Id, described
from inkover_staging.stager import Outcome

MAX_CHANGES = 100_000


class Opening(Body):
    title = serializers.CharField(max_length=1000)


class Changes(serializers.ListField):
    """Staging judges each change by itself, and gives a bad one an outcome of its own."""

    child = serializers.DictField(help_text='Such as {"key": 7, "values": {"price": "9.90"}, "reason": "…"}.')

    def run_child_validation(self, data: Any) -> Any:
        if not isinstance(data, list):
            self.fail("not_a_list", input_type=type(data).__name__)
        return data


class Staging(Body):
    dataset = serializers.CharField()
    changes = Changes(max_length=MAX_CHANGES)


class OutcomeSerializer(serializers.Serializer):
    status = serializers.CharField(help_text="A proposal's status, or `unchanged`, or `invalid`.")
    reason = serializers.CharField()
    key = serializers.CharField()
    field = serializers.CharField()


class StagedSerializer(serializers.Serializer):
    counts = serializers.DictField(child=serializers.IntegerField())
    outcomes = OutcomeSerializer(many=True, help_text="One for each value, create and delete, in their order.")


class StagingViewSet(ChangesetViewSet):
    """Changesets, newest first."""

    for_agents = (*ChangesetViewSet.for_agents, "create", "stage", "close")

    @described({201: ChangesetSerializer}, body=Opening)
    @idempotent
    def create(self, request: Request) -> Response:
        """Open a changeset to stage into."""
        title = self.body(Opening)["title"]
        organization = self.organization()
        if self.agent_token:
            changeset = outside.open_run(self.agent_token, title).changeset
        else:
            changeset = changesets.open_changeset(title=title, actor=request.user, organization=organization)
        return Response(ChangesetSerializer(changeset).data, 201)

    def _own(self) -> Changeset:
        changeset = self.get_object()
        access.require(self.request.user, changeset.organization_id, Role.EDITOR)
        _refuse_a_runs(changeset, self.agent_token)
        return changeset

    @action(["POST"], detail=True)
    @described(StagedSerializer, body=Staging)
    @garbage.deferred()
    @idempotent
    def stage(self, request: Request, pk: str) -> Response:
        """Turn changes into proposals, in one transaction. A bad change gets a reason, and the others go through."""
        changeset, given = self._own(), self.body(Staging)
        dataset = self.dataset(given["dataset"], changeset.organization)
        if token := self.agent_token:
            outcomes = _stage_in_run(token, changeset, dataset, given["changes"])
        else:
            outcomes = stage.stage(changeset, dataset, given["changes"], actor=request.user)
        listed = [{"status": status, "reason": why, "key": key, "field": name} for status, why, key, name in outcomes]
        counts = Counter([outcome.status for outcome in outcomes])
        return Outcomes({"counts": counts, "outcomes": listed}, dataset.row.table_id)

    @action(["POST"], detail=True)
    @described(ChangesetSerializer)
    def close(self, request: Request, pk: str) -> Response:
        """Say that nothing more will be staged. An agent token's run ends."""
        changeset = self._own()
        if self.agent_token:
            outside.end(outside.runs_of(self.agent_token).get(changeset=changeset))
        else:
            changesets.close_changeset(changeset, actor=request.user)
        return Response(ChangesetSerializer(self.get_object()).data)


def _refuse_a_runs(changeset: Changeset, token: Token | None) -> None:
    if changeset.run_number and not token:
        raise NotAllowed("This changeset belongs to a run, and holds only that run's work. Open one of your own.")


def _stage_in_run(token: Token, changeset: Changeset, dataset: BoundDataset, changes: list[Any]) -> list[Outcome]:
    with outside.within_limit(token):
        # The organization, the changeset, then the run: the order in which deciding and stopping take them.
        changesets.tick(changeset.organization_id)
        Changeset.objects.select_for_update(no_key=sql.on_postgres()).get(pk=changeset.pk)
        run = outside.resume(token, changeset)
        journal, who = Journal(run), {"agent_name": changeset.agent_name}
        data = {"tool": "stage", "arguments": {"dataset": dataset.name, "changes": changes}}
        step = journal.write(**who, kind=StepKind.TOOL_CALL, label="Calling stage", data=data)
        outcomes = stage.stage(run.changeset, dataset, changes, actor=token.user, step=step.pk)
        counts = Counter([outcome.status for outcome in outcomes])
        journal.write(**who, kind=StepKind.TOOL_RESULT, label="stage finished", data={"result": {"counts": counts}})
    return outcomes


class Search(serializers.Serializer):
    key = serializers.ListField(child=serializers.CharField(trim_whitespace=False), required=False, max_length=500)
    query = serializers.CharField(required=False, max_length=1000, help_text="Text to find in any text field.")
    filters = serializers.CharField(
        required=False,
        help_text=f'JSON, such as [{{"field": "price", "op": "gt", "value": 5}}]. Ops: {", ".join(filters.OPERATORS)}.',
    )
    changeset = Id(required=False, help_text="Its proposals will remember the values that are read here.")


class RejectionSerializer(serializers.Serializer):
    field = serializers.CharField()
    value = serializers.CharField(allow_null=True)
    reason = serializers.CharField()


class RecordSerializer(serializers.Serializer):
    key = serializers.JSONField()
    live = serializers.DictField(child=serializers.JSONField(allow_null=True))
    values = serializers.DictField(
        child=serializers.JSONField(allow_null=True), help_text="Live data, with the newest pending value over it."
    )
    unconfirmed = serializers.ListField(child=serializers.CharField())
    answered = serializers.ListField(child=serializers.CharField(), help_text="Where a person's answer stands.")
    pending_delete = serializers.BooleanField()
    rejected = RejectionSerializer(many=True)


class RecordViewSet(ByDataset):
    for_agents = ("records",)

    @action(detail=True)
    @described(RecordSerializer(many=True), query=Search)
    def records(self, request: Request, name: str) -> Response:
        """The effective view, in the order of the keys. Filters apply to live values."""
        pages: Any = self.paginator
        dataset, given, (after, size) = self.dataset(name), self.query(Search), pages.place(request)
        changeset, records = self._reader(dataset, given.get("changeset")), _matching(dataset, given).order_by("pk")
        if after is not None:
            records = records.filter(pk__gt=_keys(dataset, [after])[0])
        found = effective.view(dataset, records[:size], changeset)
        if len(found) == size and records.filter(pk__gt=found[-1].key).exists():
            pages.continue_after(request, found[-1].key_text)
        return self.get_paginated_response([_shown(record) for record in found])

    def _reader(self, dataset: BoundDataset, number: int | None) -> Changeset | None:
        """The changeset that remembers this reading. For an agent token, by default its newest open one."""
        token = self.agent_token
        known = Changeset.objects.filter(organization=dataset.organization, **({"token": token} if token else {}))
        if number is None:
            changeset = known.filter(closed_at=None).order_by("pk").last() if token else None
        elif (changeset := known.filter(pk=number).first()) is None:
            raise NotFound(f"There is no changeset {number}.")
        if changeset:
            access.require(self.request.user, changeset.organization_id, Role.EDITOR)
            _refuse_a_runs(changeset, token)
            if changeset.closed_at:
                raise ChangesetClosed(f"The changeset “{changeset}” is closed.")
        if token and changeset:
            outside.resume(token, changeset)
        elif token:
            outside.admit(token)
        return changeset


def _keys(dataset: BoundDataset, given: list[str]) -> list[Any]:
    try:
        return [dataset.shape.pk_of(dataset.shape.parse_key(key)) for key in given]
    except ValidationError as error:
        raise InvalidInput(f"That is no key of {dataset.name}. {' '.join(error.messages)}") from None


def _matching(dataset: BoundDataset, given: dict[str, Any]) -> QuerySet[Any]:
    try:
        search = {"query": given.get("query", ""), "filters": json.loads(given.get("filters", "[]"))}
    except ValueError as error:
        raise InvalidInput(f"filters is not valid JSON: {error}.") from None
    if search["filters"] != [] and (fault := schemas.fault(search, schemas.closed(filters.PARAMETERS))):
        raise InvalidInput(fault)
    records = filters.matching(dataset, search)
    return records.filter(pk__in=_keys(dataset, given["key"])) if given.get("key") else records


def _shown(record: effective.Record) -> dict[str, Any]:
    live = record.as_json(live=True)
    return {
        "key": record.key if record.dataset.shape.numbered else record.key_text,
        "live": live,
        "values": record.as_json() if record.pending_text else live,
        "unconfirmed": sorted(record.unconfirmed),
        "answered": sorted(record.answered),
        "pending_delete": record.pending_delete,
        "rejected": [rejection._asdict() for rejection in record.rejections],
    }
