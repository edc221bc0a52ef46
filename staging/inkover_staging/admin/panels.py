"""How the agents app adds to the overview and to a dataset's grid, which belong to an app that it may not import."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest

from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Organization

# Each gives the context for the overview, with the names of its templates under `actions`, `notices` and `cards`.
Panel = Callable[[HttpRequest, Organization], dict[str, Any]]

PANELS: list[Panel] = []
# Each gives the label and the address of a button that editors see above a grid, or None.
GRID_LINKS: list[Callable[[BoundDataset], tuple[str, str] | None]] = []


def panel(function: Panel) -> Panel:
    PANELS.append(function)
    return function
