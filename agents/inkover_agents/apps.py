from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class AgentsConfig(AppConfig):
    name = "inkover_agents"
    verbose_name = "Agents"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from inkover_agents import erasure, tasks  # noqa: F401  They connect their receivers.
        from inkover_agents.builder import tools  # noqa: F401
        from inkover_agents.extraction import uploads  # noqa: F401
        from inkover_agents.feeds import reports  # noqa: F401
        from inkover_agents.outside import runs  # noqa: F401
        from inkover_agents.schedules import firing  # noqa: F401
        from inkover_agents.tables import upkeep  # noqa: F401

        autodiscover_modules("stages")
        autodiscover_modules("agent_tools")
