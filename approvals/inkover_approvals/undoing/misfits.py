"""Old values that a migration has since left no room for."""

from collections.abc import Iterable, Iterator

from inkover_approvals.writing.obstacles import by_shape
from inkover_approvals.writing.steps import Step, Trouble
from inkover_staging import sql
from inkover_staging.columns import Column, Text
from inkover_staging.shapes import IMPORTED_APP


def misfits(steps: Iterable[Step]) -> Iterator[tuple[Step, Trouble]]:
    for shape, own in by_shape(steps).items():
        restores = [step for step in own if step.op == "restore"]
        for name, column in shape.columns.items():
            wrong = _wrong(column, {step.values[name] for step in own if name in step.values})
            for step in own if wrong else ():
                if name in step.values and step.values[name] in wrong:
                    yield step, Trouble(f"The field {name} {wrong[step.values[name]]}.", (name,))
            for step in restores:
                if name not in step.values and _needs_value(column):
                    yield step, Trouble(f"The field {name} is new and required, and there is no value for it.", (name,))


def _wrong(column: Column, texts: set[Text]) -> dict[Text, str]:
    field, given = column.field, [text for text in texts if text is not None]
    wrong: dict[Text, str] = {}
    if None in texts and not field.null:
        wrong[None] = "is now required, and its old value was empty"
    if column.is_text:
        limit = field.max_length if sql.on_postgres() else None  # SQLite takes any length.
        return wrong | {text: "is now too short for its old value" for text in given if limit and len(text) > limit}
    decode = column.decode if column.many else column.codec.decode
    imported = field.model._meta.app_label == IMPORTED_APP  # Where "007" would decode, but not as what it was.
    for text in given:
        try:
            decode(text)
            if imported and column.parse(text) != text:
                raise ValueError
        except Exception:
            wrong[text] = "has changed its type, which does not take the old value"
    return wrong


def _needs_value(column: Column) -> bool:
    field = column.field
    stamped = getattr(field, "auto_now_add", False)
    return not (column.many or field.null or stamped or field.has_db_default() or field.get_default() is not None)
