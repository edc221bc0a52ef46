"""Turning the cells of one column into its field's values. Where a cell has two readings, nothing is guessed."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from django.db import models

from inkover_agents.feeds import spelling
from inkover_agents.feeds.scratch import Index, fold
from inkover_staging.columns import Column, stored_field
from inkover_staging.tables.sheet import Numeral
from inkover_staging.words import quoted

NOTHING = frozenset(["-", "--", "\u2013", "\u2014", "n/a", "na", "n.a.", "null", "none"])
TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "x", "1", "ja", "wahr", "oui", "vrai"], True)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "0", "nein", "falsch", "non", "faux"], False)
REMEMBERED = 10_000


class Unreadable(Exception):
    def __init__(self, reason: str, problem: str = "invalid") -> None:
        self.reason, self.problem = reason, problem


class Reader:
    """Leaves a cell as it is, for staging to check."""

    def __init__(self, column: Column, stage: Mapping[str, Any]) -> None:
        self.column, self.stage = column, stage
        self.empty: Any = [] if column.many else "" if column.is_text and not column.field.null else None

    def observe(self, cells: Iterable[str]) -> None:
        """It is shown the whole column before it reads any of it."""

    def read(self, cell: str) -> Any:
        """None for a blank. Raises Unreadable."""
        text = cell.strip()
        is_blank = not text or (text.lower() in NOTHING and not self.knows(text))
        return None if is_blank else self.value(text)

    def knows(self, text: str) -> bool:
        """Whether a word such as NA is a value here, and not a way to leave the cell empty."""
        return self.column.is_text

    def value(self, text: str) -> Any:
        return text


class Choice(Reader):
    def __init__(self, column: Column, stage: Mapping[str, Any]) -> None:
        super().__init__(column, stage)
        pairs = list(column.field.flatchoices)
        self.known = {fold(str(label)): value for value, label in pairs}
        self.known |= {fold(str(value)): value for value, _ in pairs} | {str(value): value for value, _ in pairs}

    def knows(self, text: str) -> bool:
        return fold(text) in self.known

    def value(self, text: str) -> Any:
        return self.known.get(text, self.known.get(fold(text), text))


class Truth(Reader):
    def value(self, text: str) -> Any:
        return TRUTHS.get(text.lower(), text)


class Json(Reader):
    def value(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise Unreadable(f"{quoted(text)} is not JSON.") from None


class Conventional(Reader):
    """Its cells follow one of several conventions: the one stated, else the only one that the file shows."""

    option: str
    called: str
    advice: str

    def __init__(self, column: Column, stage: Mapping[str, Any]) -> None:
        super().__init__(column, stage)
        self.stated: str | None = stage.get(self.option)
        self.shown: set[str] = set()
        self.others: list[Conventional] = []  # The file's columns of the same kind.
        self.readings = lru_cache(REMEMBERED)(self._readings)

    def _readings(self, text: str) -> dict[str, Any]:
        raise NotImplementedError

    def observe(self, cells: Iterable[str]) -> None:
        for cell in () if self.stated else set(cells):
            if len(readings := self.readings(cell.strip())) == 1:
                self.shown.update(readings)

    def value(self, text: str) -> Any:
        readings = self.readings(text)
        if not readings or (self.stated and self.stated not in readings):
            stated = f" with {self.option}: {self.stated!r}" if readings else ""
            raise Unreadable(f"{quoted(text)} is not {self.called}{stated}.")
        if self.stated or len(set(readings.values())) == 1:
            return readings[self.stated or next(iter(readings))]
        if len(shown := self.shown or {one for other in self.others for one in other.shown}) == 1:
            return readings[min(shown)]
        both = " or ".join(str(one).removesuffix(" 00:00:00") for one in readings.values())
        raise Unreadable(f"{quoted(text)} could be {both}. {self.advice}", "ambiguous")


class Number(Conventional):
    option, called, advice = "decimal", "a number", 'Give the stage `decimal: "."` or `decimal: ","`.'

    def __init__(self, column: Column, stage: Mapping[str, Any]) -> None:
        super().__init__(column, stage)
        self.currencies: set[str] = set()

    def _readings(self, text: str) -> dict[str, Any]:
        return spelling.numbers(text)

    def observe(self, cells: Iterable[str]) -> None:
        written, is_plain = [cell for cell in cells if type(cell) is str], spelling.is_plain_number
        if "." not in self.shown and any("." in cell and is_plain(cell) for cell in written):
            self.shown.add(".")
        odd = {cell for cell in written if not is_plain(cell)}
        self.currencies.update(filter(None, map(spelling.currency, odd)))
        super().observe(odd)

    def read(self, cell: str) -> Any:
        if type(cell) is Numeral or (spelling.is_plain_number(cell) and (self.stated != "," or "." not in cell)):
            return str(cell)
        return super().read(cell)

    def value(self, text: str) -> Any:
        if len(self.currencies) > 1 and spelling.currency(text):
            raise Unreadable(f"The column mixes currencies: {', '.join(sorted(self.currencies))}.", "ambiguous")
        if text.endswith("%") and spelling.numbers(bare := text[:-1].strip()):
            raise Unreadable(f"{quoted(text)} could be {bare} or a hundredth of it. Leave the % out.", "ambiguous")
        return f"{super().value(text):f}"


class Moment(Conventional):
    option, called, advice = "dates", "a date", "Give the stage `dates: dmy` or `dates: mdy`."

    def _readings(self, text: str) -> dict[str, Any]:
        return spelling.moments(text, self.stated)

    def value(self, text: str) -> Any:
        moment = super().value(text)
        keeps_time = isinstance(stored_field(self.column.field), models.DateTimeField)
        return moment.isoformat() if keeps_time else moment.date().isoformat()


class Relation(Reader):
    def __init__(self, column: Column, stage: Mapping[str, Any], index: Index, by: list[Column]) -> None:
        super().__init__(column, stage)
        self.find, self.by = lru_cache(REMEMBERED)(index.find), " or ".join(one.name for one in by)

    def knows(self, text: str) -> bool:
        return bool(self.find(text))

    def value(self, text: str) -> Any:
        if not self.column.many:
            return self._one(text)
        separator = next((mark for mark in "|;" if mark in text), ",")
        names = [text] if self.find(text) else text.split(separator)
        return [self._one(name.strip()) for name in names if name.strip()]

    def _one(self, name: str) -> str:
        if len(keys := self.find(name)) == 1:
            return keys[0]
        kind = f"{self.column.field.related_model._meta.verbose_name} has the {self.by} {quoted(name)}"
        raise Unreadable(f"More than one {kind}.", "ambiguous") if keys else Unreadable(f"No {kind}.")


def reader_for(column: Column, stage: Mapping[str, Any]) -> Reader:
    field = stored_field(column.field)
    kinds: list[tuple[Any, type[Reader]]] = [
        (field.choices and not isinstance(field, models.BooleanField), Choice),
        (isinstance(field, models.BooleanField), Truth),
        (isinstance(field, models.IntegerField | models.FloatField | models.DecimalField), Number),
        (isinstance(field, models.DateField), Moment),
        (column.is_json or column.codec.json_type == "array", Json),
    ]
    return next((kind for fits, kind in kinds if fits), Reader)(column, stage)


def introduce(readers: list[Reader]) -> None:
    """A column that does not show its convention takes that of the file's others."""
    for reader in readers:
        if isinstance(reader, Conventional):
            reader.others = [other for other in readers if isinstance(other, type(reader))]
