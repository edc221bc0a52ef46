"""The short way in: choose or add a column, describe the job, and try it."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from inkover_agents.drafts import starters
from inkover_agents.drafts.starters import STARTERS, Example, Job
from inkover_agents.models import Draft
from inkover_audit.log import Actor
from inkover_staging.datasets import BoundDataset

# Without a choice, the model is shown at most so many other fields.
USUAL_READS = 8


def _usual_reads(dataset: BoundDataset, names: list[str]) -> list[str]:
    """Texts, but no ids: they tell a model nothing, and make records that are alike cost a call each."""
    texts = [
        name
        for name in names
        if dataset.columns[name].is_text and dataset.columns[name] not in dataset.shape.key_columns
    ]
    return [name for name in texts if not re.search(r"(?i)(^|[ _-])(id|index)$", name)][:USUAL_READS]


class JobForm(forms.Form):
    """It is sent back as soon as a choice changes, and then shows the fields and examples that go with that."""

    template = forms.ChoiceField(
        choices=[(name, one.label) for name, one in STARTERS.items()], widget=forms.RadioSelect
    )
    column = forms.ChoiceField(required=False)
    new_column = forms.CharField(label="Its name", required=False)
    reads = forms.MultipleChoiceField(label="It may also look at", required=False, widget=forms.CheckboxSelectMultiple)
    description = forms.CharField(label="Describe the job", required=False, widget=forms.Textarea({"rows": 3}))
    categories = forms.CharField(required=False, widget=forms.Textarea({"rows": 4}))

    def __init__(self, dataset: BoundDataset, given: QueryDict, *, bound: bool) -> None:
        self.dataset, self.given = dataset, given
        self.kind = given["template"] if given.get("template") in STARTERS else "clean"
        self.starter = STARTERS[str(self.kind)]
        names = [name for name, column in dataset.writable.items() if not column.many and not column.is_json]
        self.can_add = bool(dataset.row.schema) and self.kind != "clean"
        offered = [*names, *[""] * self.can_add]
        usual = "" if self.can_add and self.kind != "fill" else next(iter(offered), "")
        self.chosen = str(given["column"]) if given.get("column") in offered else usual
        others = [name for name in dataset.columns if name != self.chosen]
        self.read = [name for name in others if name in given.getlist("reads")]
        if given.get("reads_for") != self.subject:
            self.read = [] if self.kind == "clean" else _usual_reads(dataset, others)
        initial = given.dict() | {"template": self.kind, "column": self.chosen, "reads": self.read}
        super().__init__(given if bound else None, initial=initial, use_required_attribute=False)
        fields: dict[str, Any] = self.fields
        fields["column"].choices = [(name, name or "A new column…") for name in offered]
        fields["reads"].choices = [(name, name) for name in others]
        fields["description"].widget.attrs["placeholder"] = f"For example: {self.starter.hint}"

    @property
    def subject(self) -> str:
        """What the ticks and the examples' answers were given for."""
        return f"{self.dataset.row.pk} {self.kind} {self.chosen}"

    @property
    def has_own_choices(self) -> bool:
        column = self.dataset.columns.get(self.chosen)
        return bool(column and (column.field.choices or not column.is_text))

    def examples(self, name: str | None = None) -> list[Example]:
        job = Job(str(self.kind), name or self.chosen, reads=self.read)
        typed = self.given if self.given.get("reads_for") == self.subject else QueryDict()
        return [
            one._replace(right=typed.get(f"right-{one.key}", one.right).strip())
            for one in starters.suggest_examples(self.dataset, job)
        ]

    def rows(self) -> list[tuple[Example, list[Any]]]:
        return [(one, [one.given.get(name) for name in self.shown]) for one in self.examples()]

    @property
    def shown(self) -> list[str]:
        return [*self.read, *[self.chosen] * (bool(self.chosen) and self.kind in ("clean", "other"))]

    def clean(self) -> None:
        data = self.cleaned_data
        name = self.chosen or data.get("new_column", "")
        if not name or (not self.chosen and name in self.dataset.columns):
            self.add_error("new_column", "There is already such a column." if name else "Give the column a name.")
        categories = self._categories(data.get("categories", "")) if self.kind == "categorize" else []
        if self.kind != "categorize" and not data.get("description"):
            self.add_error("description", "Say what a right value looks like.")
        if self.kind != "clean" and not self.shown:
            self.add_error("reads", "It needs a field to go by.")
        examples = [self._checked(one, categories) for one in self.examples(name)]
        self.job = Job(
            str(self.kind), name, data.get("description", "").replace("\r\n", "\n"), self.read, categories, examples
        )

    def start(self, actor: Actor) -> Draft:
        return starters.start_draft(self.dataset, self.job, actor=actor)

    def _categories(self, text: str) -> list[str]:
        parts = text.splitlines() if "\n" in text.strip() else text.split(",")
        categories = list(dict.fromkeys(filter(None, map(str.strip, parts))))
        if len(categories) < 2 and not self.has_own_choices:
            self.add_error("categories", "Give at least two.")
        return categories

    def _checked(self, example: Example, categories: list[str]) -> Example:
        right = next((name for name in categories if name.casefold() == example.right.casefold()), example.right)
        try:
            if right and categories and right not in categories:
                raise ValidationError("It is none of the categories.")
            if right and self.chosen:
                self.dataset.columns[self.chosen].parse(right)
        except ValidationError as error:
            self.add_error(None, f"The example “{right}” will not do. {' '.join(error.messages)}")
        return example._replace(right=right)
