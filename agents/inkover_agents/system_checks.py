from typing import Any

from django.conf import settings
from django.core import checks

from inkover_agents import conf, extras
from inkover_staging.errors import InkoverError


def check_settings(**kwargs: Any) -> list[checks.CheckMessage]:
    """Not the standalone service's file, which is read anew for each run, and so is judged there."""
    try:
        if getattr(settings, "INKOVER_AGENTS", None) and conf.current().mcp_servers:
            extras.require_mcp()
    except InkoverError as error:
        return [checks.Warning(str(error), id="inkover.W006")]
    return []
