"""Every error that a caller should expect. Each message names its cause and is safe to show to the actor."""

from typing import Any


class InkoverError(Exception):
    """The root of all expected errors."""

    code, http_status = "error", 400

    @property
    def details(self) -> dict[str, Any]:
        """What the REST API sends beside the message."""
        return {}


class InvalidInput(InkoverError):
    """A value, file, definition or setting is wrong."""

    code = "invalid"


class NotFound(InkoverError):
    """It does not exist, or the actor is outside its organization."""

    code, http_status = "not_found", 404


class NotAllowed(InkoverError):
    """The actor is missing or lacks the role, or the call came from inside a run."""

    code, http_status = "permission_denied", 403


class Conflict(InkoverError):
    """The request does not fit the present state."""

    code, http_status = "conflict", 409


class ChangesetClosed(Conflict):
    """The changeset takes no more proposals."""

    code = "changeset_closed"


class LimitReached(InkoverError):
    """The request would pass a stated limit."""

    code, http_status = "limit_reached", 422
