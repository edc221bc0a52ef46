from inkover_agents.admin import agents, cases, connections, controls, overview, runs, schedules

__all__ = ["agents", "cases", "connections", "controls", "overview", "runs", "schedules"]
