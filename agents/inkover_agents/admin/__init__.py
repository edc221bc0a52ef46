from inkover_agents.admin import agents, cases, controls, overview, runs, schedules

__all__ = ["agents", "cases", "controls", "overview", "runs", "schedules"]
