"""What a form is made of: places in the document, controls that write to them, and boxes around those."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from inkover_agents.drafts.catalog import Catalog
from inkover_agents.drafts.paths import MISSING, Document
from inkover_staging.errors import InvalidInput


@dataclass(frozen=True)
class At:
    """A place in the document, whether or not anything is there yet."""

    document: Document
    catalog: Catalog
    parent: "At | None" = None
    key: Any = None
    id: str = "f"
    optional: bool = False  # It goes when its last item does.

    def below(self, key: str | int, *, optional: bool = False, number: int | None = None) -> "At":
        """With `number`, its id outlasts a change of its key."""
        name = quote(str(key), safe="") if number is None else f"@{number}"
        return At(self.document, self.catalog, self, key, f"{self.id}/{name}", optional)

    def __truediv__(self, key: str | int) -> "At":
        return self.below(key)

    @property
    def path(self) -> tuple[Any, ...]:
        return (*self.parent.path, self.key) if self.parent else ()

    @property
    def root(self) -> "At":
        return self.parent.root if self.parent else self

    @property
    def stage(self) -> "At":
        """The one that this is a part of."""
        return self.parent.stage if self.parent and len(self.path) > 2 else self

    @property
    def value(self) -> Any:
        if self.parent is None:
            return self.document
        if isinstance(held := self.parent.value, dict):
            return held.get(self.key, MISSING)
        return held[self.key] if isinstance(held, list) and self.key in range(len(held)) else MISSING

    def get(self, kind: Any, otherwise: Any) -> Any:
        return value if isinstance(value := self.value, kind) else otherwise

    def holds(self, *kinds: type) -> bool:
        """Whether it is empty, or has one of these types."""
        return (value := self.value) is MISSING or type(value) in kinds

    def set(self, value: Any) -> None:
        assert self.parent is not None
        if value is MISSING:
            if self.value is not MISSING:
                del self.parent.value[self.key]
                if self.parent.optional and not self.parent.value:
                    self.parent.set(MISSING)
            return
        if not isinstance(self.parent.value, dict | list):
            self.parent.set({})
        self.parent.value[self.key] = value

    def append(self, item: Any) -> None:
        self.set([*self.get(list, []), item])

    def rename(self, name: str) -> None:
        assert self.parent is not None
        if not name or name in self.parent.value:
            raise InvalidInput(f"There is already one called {name!r:.80}." if name else "It needs a name.")
        self.parent.set({name if key == self.key else key: item for key, item in self.parent.value.items()})

    def items(self) -> list["At"]:
        if isinstance(value := self.value, dict):
            return [self.below(key, number=number) for number, key in enumerate(value)]
        return [self / number for number in range(len(self.get(list, [])))]


class Option(NamedTuple):
    value: str
    label: str
    note: str = ""
    tag: str = ""


Options = Iterable[str | Option]


@dataclass
class Control:
    at: At
    widget: str  # text, area, select, check, checks, time or button.
    label: str
    value: Any  # As the browser holds it: text, true or false, or a list of texts.
    write: Callable[[Any], Any]
    help: str = ""
    placeholder: str = ""
    options: list[Option] = field(default_factory=list)
    role: str = ""  # Tells apart the controls of one place.
    style: str = ""
    errors: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return f"{self.at.id}:{self.role}" if self.role else self.at.id

    def take(self, given: Any) -> None:
        """Write what the browser sent, if it differs from what the browser was shown."""
        texts = given if isinstance(given, list) else [given]
        if type(given) is not type(self.value) or not all(isinstance(text, str | bool) for text in texts):
            raise InvalidInput("That is no value for this control.")
        if self.widget in ("select", "checks") and not set(texts) <= {option.value for option in self.options}:
            raise InvalidInput("That is no longer among the choices.")
        if self.widget == "button" or given != self.value:
            self.write(given)


@dataclass
class Box:
    kind: str  # section, fold, card, group, grid, sides or row.
    at: At
    label: str
    children: list["Node"]
    help: str = ""
    buttons: list[Control] = field(default_factory=list)
    role: str = ""
    opened: bool = False
    errors: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return f"{self.at.id}::{self.kind}{self.role}"

    @property
    def is_open(self) -> bool:
        return self.opened or any(node.errors for node in walk([self]))


Node = Control | Box


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Box):
            yield from walk([*node.buttons, *node.children])


def free_name(stem: str, taken: Iterable[Any]) -> str:
    names = list(taken)
    return next(name for name in (stem, *(f"{stem} {n}" for n in range(2, len(names) + 3))) if name not in names)
