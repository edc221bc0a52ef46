from inkover_agents.admin import agents, controls, runs

__all__ = ["agents", "controls", "runs"]
