"""The reckoning. It holds Inkover's tables against three witnesses that use none of Inkover's code: the model's bill,
the receipts that reviewers were given, and a trigger that sees every write to the live table."""

import io
from collections import Counter, defaultdict

from django.core.management import CommandError, call_command
from django.db import connection

from benchmarks.drill.plan import DAILY_ROOM
from inkover_agents.models import Run, Slot
from inkover_staging import datasets, sql
from inkover_staging.models import Decision, Proposal

LIMIT_WORDS = {"steps": "steps", "tokens": "tokens", "cost": "cost limit", "daily": "daily budget"}


class Live:
    def __init__(self, actor):
        shape, quote = datasets.find("items", actor=actor).shape, connection.ops.quote_name
        self.table, self.key = quote(shape.meta.db_table), quote(shape.meta.pk.column)
        self.label = quote(shape.columns["label"].field.column)

    def watch(self):
        """Decisions take turns, so the newest is the one that is writing."""
        verb = f"(SELECT verb FROM {Decision._meta.db_table} ORDER BY id DESC LIMIT 1)"
        note = f"INSERT INTO drill_write (code, label, verb) VALUES (NEW.{self.key}, NEW.{self.label}, {verb});"
        number, action = "integer", f"BEGIN {note} END"
        if sql.on_postgres():
            body = f"$$ BEGIN {note} RETURN NULL; END $$"
            sql.execute(f"CREATE FUNCTION drill_note() RETURNS trigger LANGUAGE plpgsql AS {body}")
            number, action = "serial", "EXECUTE FUNCTION drill_note()"
        sql.execute(f"CREATE TABLE drill_write (id {number} PRIMARY KEY, code text, label text, verb text)")
        sql.execute(f"CREATE TRIGGER drill_watch AFTER UPDATE ON {self.table} FOR EACH ROW {action}")

    def approved_writes(self):
        return sql.fetch("SELECT code, label FROM drill_write WHERE verb = 'approve' ORDER BY id")

    def values(self):
        return dict(sql.fetch(f"SELECT {self.key}, {self.label} FROM {self.table}"))


def problems(jobs, live):
    runs = defaultdict(list)
    for run in Run.objects.all():
        runs[run.input].append(run)
    for job in jobs:
        if len(own := runs[f"Job {job.number}."]) != 1:
            yield f"Job {job.number} has {len(own)} runs."
            continue
        for problem in (*_ending(job, own[0]), *_proposals(job, own[0]), *_budgets(job, own[0])):
            yield f"Job {job.number} ({job.agent}, run {job.run}): {problem}"
    if (spent := sum(job.tokens for job in jobs if job.limit == "daily")) > DAILY_ROOM or not spent:
        yield f"The daily budget had room for {DAILY_ROOM:,} tokens, and the model billed {spent:,}."
    yield from _writes(jobs, live)
    yield from _schedule(runs["Scheduled."])
    try:
        call_command("verify", stdout=io.StringIO())
    except CommandError as error:
        yield f"verify: {error}"


def _ending(job, run):
    """Faults may delay a run. Only its limit or a rollback may end it early."""
    by_rollback = job.verdict == "roll back at once" and "rolled back" in run.reason
    by_limit = job.limit and LIMIT_WORDS[job.limit] in run.reason
    if run.status != "succeeded" and not (run.status == "stopped" and (by_rollback or by_limit)):
        yield f"it is {run.status}. {run.reason}"


def _proposals(job, run):
    staged = Counter(Proposal.objects.filter(changeset=run.changeset_id).values_list("key", "field", "value"))
    whole = {(key, "label", job.value(key)) for key in job.keys}
    owed = whole if run.status == "succeeded" else {item for item in whole if item[0] in job.confirmed}
    if lost := owed - staged.keys():
        yield f"{len(lost)} proposals are lost."
    if extra := staged - Counter(whole):
        yield f"{extra.total()} proposals are doubled, or were never made by the model."


def _budgets(job, run):
    limits = job.limits
    for name, billed, counted, limit in (
        ("calls", job.calls, run.model_calls, limits["steps"]),
        ("tokens", job.tokens, run.tokens, limits["tokens"]),
        ("millionths of a dollar", job.micros, run.micros or 0, round(limits["cost"] * 1e6)),
    ):
        hung_up = job.verdict == "roll back at once"  # This model bills an answer even if nobody stays to hear it.
        if max(billed, counted) > limit or (billed > counted and not hung_up):
            yield f"the model billed {billed:,} {name}, Inkover counted {counted:,}, and the limit is {limit:,}."


def _writes(jobs, live):
    writes = live.approved_writes()
    written, receipted = Counter(value for _, value in writes), Counter(v for job in jobs for v in job.applied)
    applied = set(Proposal.objects.filter(status__in=["approved", "rolled_back"]).values_list("value", flat=True))
    undone = {job.value(key) for job in jobs if job.rolled_back for key in job.keys}
    refused = {job.value(key) for job in jobs if not job.verdict.startswith("approve") for key in job.keys}
    now = live.values()
    due = dict.fromkeys(now, "original") | {key: value for key, value in writes if value not in undone}
    for wrong, what in (
        ([value for value, times in (written | receipted).items() if times > 1], "were written twice"),
        (receipted.keys() - written.keys(), "are on a receipt, and were never written"),
        (applied ^ written.keys(), "have a status that disagrees with what was written"),
        (refused & written.keys(), "were written, and nobody approved them"),
        (due.items() - now.items(), "should be live, as the latest that were not rolled back"),
    ):
        if wrong:
            yield f"{len(wrong)} values {what}, such as {min(wrong)!r}."
    if not written or not undone & written.keys():
        yield "Nothing was both written and rolled back, so the drill shows nothing."


def _schedule(runs):
    slots = list(Slot.objects.values_list("due_at", "run"))
    fired = sorted(run for _, run in slots if run)
    if not runs or len(dict(slots)) != len(slots) or fired != sorted(run.pk for run in runs):
        yield f"The schedule was due {len(dict(slots))} times, and has {len(slots)} slots and {len(runs)} runs."
    yield from (f"Scheduled run {run.pk} is {run.status}." for run in runs if run.status != "succeeded")
