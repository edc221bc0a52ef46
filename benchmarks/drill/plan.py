"""The drill's work. Each job writes values that name it, so any value anywhere can be traced to its job."""

import io
from dataclasses import dataclass, field

GROUPS = 10
PRICE = {"input": 10, "output": 30}
AMPLE = {"steps": 400, "tokens": 2_000_000, "cost": 40}
TIGHT = {"steps": {"steps": 4}, "tokens": {"tokens": 30_000}, "cost": {"cost": 0.5}}
# What the last jobs, which never finish by themselves, may still spend of the organization's day.
DAILY_ROOM = 150_000
SPENDERS = 8


@dataclass
class Job:
    number: int
    kind: str  # `loop` or `table`.
    limit: str  # The one that it is meant to run into, if any.
    size: int
    verdict: str
    run: int = 0
    changeset: int = 0
    # The model's own account.
    calls: int = 0
    tokens: int = 0
    micros: int = 0
    faults: list = field(default_factory=list)
    confirmed: set = field(default_factory=set)  # Keys that the model was told had been staged.
    # The reviewers' own account.
    applied: list = field(default_factory=list)
    rolled_back: bool = False

    @property
    def group(self):
        return self.number % GROUPS

    @property
    def agent(self):
        group = str(self.group) if self.kind == "table" else ""
        return "-".join(filter(None, [self.kind, self.limit, group]))

    @property
    def limits(self):
        return AMPLE | TIGHT.get(self.limit, {})

    @property
    def keys(self):
        return [f"{self.group}-{place}" for place in range(self.size)]

    def value(self, key):
        return f"job {self.number} on {key}"

    def definition(self):
        about = {"name": self.agent, "instructions": "Label the items.", "limits": self.limits}
        about["datasets"] = {"items": {"write": ["label", "spare"]}}  # Nobody answers `spare`, so no record is skipped.
        if self.kind == "loop":
            return about | {"output": {"type": "object", "properties": {"done": {}}, "required": ["done"]}}
        where = [{"field": "group", "value": str(self.group)}]
        stage = {"name": "label", "each": "items", "where": where, "batch": self.size // 8, "incremental": False}
        return about | {"workflow": [stage | {"learn": False}]}


def jobs(count, size, random):
    """A fifth have a tight limit, and a model that would pass it."""
    verdicts = ["approve"] * 5 + ["approve and roll back"] * 3 + ["reject", "roll back at once"]
    planned = []
    for number in range(count):
        limit = "daily" if number >= count - SPENDERS else random.choice([*TIGHT, *[""] * 12])
        planned.append(Job(number, random.choice(["loop", "table"]), limit, size, random.choice(verdicts)))
    return planned


def table(size):
    rows = (f"{group}-{place},{group},original,\n" for group in range(GROUPS) for place in range(size))
    return io.BytesIO(f"code,group,label,spare\n{''.join(rows)}".encode())
