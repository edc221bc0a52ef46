"""Chat over REST. The admin's chat page calls these too."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework import mixins, parsers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents.builder import tools
from inkover_agents.builder.conversations import open_builder
from inkover_agents.chat import conversations, files, transcript
from inkover_agents.models import Conversation, Draft, Run, WorkspaceFile
from inkover_staging.errors import NotFound
from inkover_staging.models import Role
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.repeats import idempotent
from inkover_staging.rest.shapes import Body, Id, Shown, described


class ConversationSerializer(Shown):
    agent = serializers.CharField(source="agent.name")
    organization = serializers.CharField(source="agent.organization.slug")
    created_at = serializers.DateTimeField(source="at")

    class Meta:
        model = Conversation
        fields = ["id", "title", "agent", "organization", "draft", "created_at", "used_at"]


class ConversationFilters(serializers.Serializer):
    agent = serializers.CharField(source="agent__name", required=False)


class TurnSerializer(Shown):
    """Its id is that of its run, whose events, stop and rollback are under `runs/`."""

    text = serializers.CharField(source="input")
    files = serializers.SerializerMethodField()
    reply = serializers.SerializerMethodField(help_text="Markdown. If it did not succeed: why.")
    choices = serializers.SerializerMethodField(help_text="Answers that the Builder offers to its question.")
    proposals = serializers.IntegerField(source="changeset.size")

    class Meta:
        model = Run
        fields = ["id", "status", "text", "files", "reply", "choices", "changeset", "proposals", "at"]

    def get_files(self, run: Run) -> list[str]:
        return transcript.attached(run)

    def get_choices(self, run: Run) -> list[str]:
        return tools.choices_of(run) if run.agent.built_in else []

    def get_reply(self, run: Run) -> str | None:
        return transcript.reply(run)


class WorkspaceFileSerializer(Shown):
    name = serializers.CharField()

    class Meta:
        model = WorkspaceFile
        fields = ["id", "name", "size", "unsent"]


class NewConversation(Body):
    agent = serializers.CharField()
    title = serializers.CharField(default="", allow_blank=True, help_text="Without one, its first message gives it.")
    organization = serializers.CharField(default=None)


class NewBuilderConversation(Body):
    agent = serializers.CharField(default=None, help_text="The agent to change. Without it: a new one.")
    draft = Id(default=None, help_text="A draft of the caller's to go on with.")
    organization = serializers.CharField(default=None)


class NewTitle(Body):
    title = serializers.CharField()


class NewMessage(Body):
    text = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)


class NewAttachment(Body):
    file = serializers.FileField(help_text="Text, PDF or DOCX.")


class AttachmentParser(parsers.MultiPartParser):
    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        if (length := str(parser_context["request"].META.get("CONTENT_LENGTH"))).isdecimal():
            files.check_size(int(length[:20]) - 10_000)  # The form around it has some room.
        return super().parse(stream, media_type, parser_context)


class ConversationViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    """The caller's own conversations."""

    queryset = Conversation.objects.select_related("agent__organization")
    serializer_class = ConversationSerializer
    organization_path = "agent__organization"
    filters = ConversationFilters

    def get_queryset(self) -> QuerySet[Conversation]:
        return super().get_queryset().filter(actor=self.request.user.pk)

    @described({201: ConversationSerializer}, body=NewConversation)
    def create(self, request: Request) -> Response:
        given = self.body(NewConversation)
        given["organization"] = self.organization(given["organization"], Role.EDITOR)
        return Response(ConversationSerializer(conversations.open_conversation(**given, actor=request.user)).data, 201)

    @action(["POST"], detail=False)
    @described({201: ConversationSerializer}, body=NewBuilderConversation)
    def builder(self, request: Request) -> Response:
        """Open a conversation with the Builder. Its `draft` is read, tried and saved under `drafts/`."""
        given = self.body(NewBuilderConversation)
        given["organization"] = organization = self.organization(given["organization"], Role.EDITOR)
        if given["draft"] is not None and not Draft.objects.filter(pk=given["draft"], organization=organization):
            raise NotFound("There is no such draft.")
        return Response(ConversationSerializer(open_builder(**given, actor=request.user)).data, 201)

    @described(ConversationSerializer, body=NewTitle)
    def partial_update(self, request: Request, pk: str) -> Response:
        renamed = conversations.rename_conversation(self.get_object(), **self.body(NewTitle), actor=request.user)
        return Response(ConversationSerializer(renamed).data)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        """Delete its transcript, memory and files. Its runs stay on record, and can still be rolled back."""
        conversations.delete_conversation(self.get_object(), actor=request.user)
        return Response(status=204)

    @action(detail=True, serializer_class=TurnSerializer)
    @described(TurnSerializer(many=True))
    def turns(self, request: Request, pk: str) -> Response:
        """Newest first."""
        return self.page(transcript.runs_of(self.get_object()), TurnSerializer)

    @turns.mapping.post
    @described({202: TurnSerializer}, body=NewMessage)
    @idempotent
    def take_turn(self, request: Request, pk: str) -> Response:
        """Send a message, with the files that were attached since the last one."""
        run = conversations.take_turn(self.get_object(), **self.body(NewMessage), actor=request.user)
        return Response(TurnSerializer(run).data, 202)

    @action(detail=True, serializer_class=WorkspaceFileSerializer, parser_classes=[AttachmentParser])
    @described(WorkspaceFileSerializer(many=True))
    def files(self, request: Request, pk: str) -> Response:
        """What was attached, and what the agent wrote."""
        return self.page(self.get_object().files.defer("data"), WorkspaceFileSerializer)

    @files.mapping.post
    @described({201: WorkspaceFileSerializer}, body=NewAttachment)
    def attach(self, request: Request, pk: str) -> Response:
        """Put a file's text into the workspace. The next message tells the agent of it."""
        conversation, file = self.get_object(), self.body(NewAttachment)["file"]
        return Response(WorkspaceFileSerializer(files.attach_file(conversation, file, actor=request.user)).data, 201)


class FileViewSet(ApiViewSet):
    """The files of the caller's own conversations."""

    queryset = WorkspaceFile.objects.select_related("conversation__agent")
    organization_path = "conversation__agent__organization"

    def get_queryset(self) -> QuerySet[WorkspaceFile]:
        return super().get_queryset().filter(conversation__actor=self.request.user.pk)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)

    @described({(200, "text/plain"): str})
    def retrieve(self, request: Request, pk: str) -> HttpResponse:
        """Its text, as a download. Whatever its name says, no browser takes it for a page."""
        file = self.get_object()
        name = "".join(filter(str.isprintable, file.path.rpartition("/")[2])) or "file"
        headers = {"Content-Disposition": content_disposition_header(True, name), "X-Content-Type-Options": "nosniff"}
        return HttpResponse(file.data["content"], content_type="text/plain; charset=utf-8", headers=headers)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        files.remove_file(self.get_object(), actor=request.user)
        return Response(status=204)
