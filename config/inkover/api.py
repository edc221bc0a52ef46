"""Inkover's public names."""

from inkover_staging.changesets import open_changeset
from inkover_staging.effective import read
from inkover_staging.errors import InkoverError
from inkover_staging.registry import register
from inkover_staging.stage import stage
from inkover_staging.tables.exporting import export_table
from inkover_staging.tables.importing import import_table

__all__ = ["InkoverError", "export_table", "import_table", "open_changeset", "read", "register", "stage"]
