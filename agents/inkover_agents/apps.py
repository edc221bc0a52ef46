from django.core import checks
from django.utils.module_loading import autodiscover_modules

from inkover_staging import installation


class AgentsConfig(installation.InkoverConfig):
    name = "inkover_agents"
    verbose_name = "Agents"

    def ready(self) -> None:
        from inkover_agents import erasure, retention, system_checks, tasks  # noqa: F401  They connect their receivers.
        from inkover_agents.builder import tools  # noqa: F401
        from inkover_agents.extraction import uploads  # noqa: F401
        from inkover_agents.feeds import reports  # noqa: F401
        from inkover_agents.outside import runs  # noqa: F401
        from inkover_agents.schedules import firing  # noqa: F401
        from inkover_agents.tables import upkeep  # noqa: F401

        checks.register(system_checks.check_settings)
        autodiscover_modules("stages")
        autodiscover_modules("agent_tools")
