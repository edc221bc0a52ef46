"""The standalone service's workflow stages."""

from inkover.demo.cleanup import tidy_suppliers
from inkover_agents.workflows.registry import register_stage

register_stage(tidy_suppliers)
