from inkover_agents.admin import (
    agents,
    builder,
    cases,
    chat,
    connections,
    controls,
    drafts,
    feeds,
    overview,
    runs,
    schedules,
)

__all__ = [
    "agents",
    "builder",
    "cases",
    "chat",
    "connections",
    "controls",
    "drafts",
    "feeds",
    "overview",
    "runs",
    "schedules",
]
