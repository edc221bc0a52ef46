"""Inkover's public names."""

from inkover_staging.changesets import open_changeset
from inkover_staging.effective import read
from inkover_staging.errors import InkoverError
from inkover_staging.registry import register
from inkover_staging.stage import stage

__all__ = ["InkoverError", "open_changeset", "read", "register", "stage"]
