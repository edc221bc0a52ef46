from inkover_agents.models.agents import Agent, AgentVersion
from inkover_agents.models.cases import Case, CaseResult, Verdict
from inkover_agents.models.connections import Connection, Preamble, Probe
from inkover_agents.models.controls import Budget, Spend, Switch
from inkover_agents.models.drafts import Draft
from inkover_agents.models.feeds import FeedChunk, FeedFile, FeedRow, Intake
from inkover_agents.models.memory import Builder, ChatMessage, Conversation, Memory, Note, WorkspaceFile
from inkover_agents.models.runs import ACTIVE, Run, RunStatus, Step, StepKind
from inkover_agents.models.schedules import Schedule, Slot
from inkover_agents.models.tables import Crew, Errand, Mark, Pass, Question

__all__ = [
    "ACTIVE",
    "Agent",
    "AgentVersion",
    "Budget",
    "Builder",
    "Case",
    "CaseResult",
    "ChatMessage",
    "Connection",
    "Conversation",
    "Crew",
    "Draft",
    "Errand",
    "FeedChunk",
    "FeedFile",
    "FeedRow",
    "Intake",
    "Mark",
    "Memory",
    "Note",
    "Pass",
    "Preamble",
    "Probe",
    "Question",
    "Run",
    "RunStatus",
    "Schedule",
    "Slot",
    "Spend",
    "Step",
    "StepKind",
    "Switch",
    "Verdict",
    "WorkspaceFile",
]
