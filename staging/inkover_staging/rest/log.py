from rest_framework import mixins, serializers

from inkover_audit.models import Event
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Shown


class EventSerializer(Shown):
    class Meta:
        model = Event
        fields = ["id", "at", "name", "actor_name", "subject_type", "subject_id", "subject_name", "data"]


class EventFilters(serializers.Serializer):
    name = serializers.CharField(required=False, help_text="Such as `proposals.approved`.")
    actor = serializers.CharField(source="actor_name", required=False)
    subject_type = serializers.CharField(required=False, help_text="Such as `inkover_staging.changeset`.")
    subject_id = serializers.CharField(required=False)
    since = serializers.DateTimeField(source="at__gte", required=False)
    until = serializers.DateTimeField(source="at__lt", required=False)


class EventViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    """The audit log, newest first."""

    queryset = Event.objects.all()
    serializer_class = EventSerializer
    organization_path = "organization_id"
    filters = EventFilters
