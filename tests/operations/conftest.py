from tests.agents.conftest import connect, define, lamp, run  # noqa: F401
from tests.service.conftest import service  # noqa: F401
