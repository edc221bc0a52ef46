"""The template that takes fields from documents."""

from typing import Any

from django import forms
from django.http import QueryDict

from inkover_agents.drafts import starters
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.models import Draft
from inkover_audit.log import Actor

# A new dataset starts with room for so many fields. The form adds more.
NEW_FIELDS = 6


class ExtractForm(forms.Form):
    collection = forms.ChoiceField(label="Documents")
    dataset = forms.ChoiceField(label="Into the dataset", required=False)
    new_dataset = forms.CharField(label="Its name", required=False)
    on_upload = forms.BooleanField(required=False)

    def __init__(self, catalog: Catalog, given: QueryDict, *, bound: bool) -> None:
        self.catalog, self.given = catalog, given
        offered = catalog.collections
        self.source = str(given["collection"]) if given.get("collection") in offered else offered[0]
        owner = self.source.partition("/")[0] if "/" in self.source else None
        creatable = [name for name, one in catalog.datasets.items() if one.writable and one.registration.allow_create]
        names = [owner] if owner else ["", *creatable]
        self.chosen = str(given["dataset"]) if given.get("dataset") in names else names[0]
        initial = given.dict() | {"collection": self.source, "dataset": self.chosen}
        super().__init__(given if bound else None, initial=initial, use_required_attribute=False)
        fields: dict[str, Any] = self.fields
        fields["collection"].choices = [(name, name) for name in offered]
        fields["dataset"].choices = [(name, name or "A new dataset…") for name in names]

    def rows(self) -> list[tuple[Any, str, str]]:
        """Each has what its inputs are called after, a field, and what is wanted in it."""
        given = self.given
        if not self.chosen:
            return [
                (n, given.get(f"name-{n}", "").strip(), given.get(f"ask-{n}", "").strip()) for n in range(NEW_FIELDS)
            ]
        dataset = self.catalog.datasets[self.chosen]
        keys = [] if "/" in self.source or dataset.shape.numbered else dataset.shape.key_columns
        plain = [
            column.name for column in [*keys, *dataset.writable.values()] if not column.related and not column.is_json
        ]
        return [(f"of-{name}", name, given.get(f"ask-of-{name}", "").strip()) for name in dict.fromkeys(plain)]

    def clean(self) -> None:
        rows = [(name, ask) for _, name, ask in self.rows() if ask or (name and not self.chosen)]
        self.wanted = {name: ask or name for name, ask in rows}
        if not self.chosen and not self.cleaned_data.get("new_dataset"):
            self.add_error("new_dataset", "Give the dataset a name.")
        if not rows:
            self.add_error(None, "Say what to look for, for at least one field.")
        elif "" in self.wanted or len(self.wanted) < len(rows):
            self.add_error(None, "Each field needs a name of its own.")

    def start(self, actor: Actor) -> Draft:
        data = self.cleaned_data
        return starters.start_extraction(
            self.source,
            self.chosen or data["new_dataset"],
            self.wanted,
            new=not self.chosen,
            on_upload=data["on_upload"],
            actor=actor,
            organization=self.catalog.organization,
        )
