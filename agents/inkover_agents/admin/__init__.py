from inkover_agents.admin import agents, cases, chat, connections, controls, drafts, feeds, overview, runs, schedules

__all__ = ["agents", "cases", "chat", "connections", "controls", "drafts", "feeds", "overview", "runs", "schedules"]
