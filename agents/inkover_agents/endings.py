"""The ways in which work on a run breaks off.

They are not `Exception`s, so that a tool or stage that catches every error cannot carry on past a limit.
"""

from inkover_agents.models import RunStatus


class Interruption(BaseException):
    """Its message is the run's reason."""


class Ending(Interruption):
    status: RunStatus


class Stopped(Ending):
    status = RunStatus.STOPPED


class Declined(Ending):
    status = RunStatus.DECLINED


class Failed(Ending):
    status = RunStatus.FAILED


class LeaseLost(Interruption):
    """Another worker has the run now."""


class Draining(Interruption):
    """This worker is shutting down, and hands the run back."""
