from inkover_agents.models.agents import Agent, AgentVersion
from inkover_agents.models.controls import Budget, Spend, Switch
from inkover_agents.models.memory import ChatMessage, Conversation, Memory, Note, WorkspaceFile
from inkover_agents.models.runs import ACTIVE, Run, RunStatus, Step, StepKind

__all__ = [
    "ACTIVE",
    "Agent",
    "AgentVersion",
    "Budget",
    "ChatMessage",
    "Conversation",
    "Memory",
    "Note",
    "Run",
    "RunStatus",
    "Spend",
    "Step",
    "StepKind",
    "Switch",
    "WorkspaceFile",
]
