from inkover_agents.admin import agents, cases, controls, runs, schedules

__all__ = ["agents", "cases", "controls", "runs", "schedules"]
