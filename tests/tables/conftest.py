import io

import pytest

from inkover import api


@pytest.fixture
def load(editor):
    """`load(content, **options)` imports text or bytes, and gives the records' live values."""

    def load(content, name="table", **options):
        content = content.encode() if isinstance(content, str) else content
        api.import_table(io.BytesIO(content), name=name, actor=editor, **options)
        return [dict(record.live) for record in api.read(name, actor=editor)]

    return load


@pytest.fixture
def export(editor):
    def export(name="table", **options):
        api.export_table(name, out := io.StringIO(), actor=editor, **options)
        return out.getvalue()

    return export


@pytest.fixture
def propose(editor):
    def propose(*changes, approve=False):
        changeset = api.open_changeset(title="Tidy", actor=editor)
        api.stage(changeset, "table", changes, actor=editor)
        if approve:
            api.approve(changeset, actor=editor)
        return changeset

    return propose
