"""Parts that are installed only on request."""

from importlib.util import find_spec

from inkover_staging.errors import InkoverError


class MissingExtra(InkoverError):
    code, http_status = "missing_extra", 501


def require_mcp() -> None:
    """It looks for the client, since another package may have brought in the SDK at a version that will not do."""
    if find_spec("fastmcp") is None:
        raise MissingExtra('MCP needs the extra `mcp`. Install Inkover again with it: pip install "SOURCE[mcp]".')
