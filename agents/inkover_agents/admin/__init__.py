from inkover_agents.admin import agents, runs

__all__ = ["agents", "runs"]
