"""A scripted model that tidies beers by rule, whichever way it is asked. The benchmarks use it too."""

import json
import re

FIELDS = ["ounces", "city", "state"]
INSTRUCTIONS = (
    "ounces is a bare number, with no unit and no trailing .0. "
    "If city ends in a two-letter state code, move that code to state. Change nothing else."
)
REASONS = {"ounces": "Unit removed from ounces.", "city": "State code moved out of city."}


def fixes(record):
    """The values that change."""
    right = {}
    if match := re.match(r"[\d.]*\d", record.get("ounces", "")):
        right["ounces"] = match[0].removesuffix(".0")
    if not record.get("state") and (match := re.fullmatch(r"(.+) ([A-Z]{2})", record.get("city", ""))):
        right |= {"city": match[1], "state": match[2]}
    return {name: value for name, value in right.items() if value != record.get(name)}


def about(changed):
    return {"reason": " ".join(REASONS[name] for name in changed if name in REASONS) or "All right.", "confidence": 0.9}


def is_batch(request):
    return "one on each line" in request.system


def records_in(request):
    """Those that a table run asks about. After an answer was refused, the last message is the complaint."""
    asked = next(m["content"] for m in reversed(request.messages) if m["role"] == "user" and m["content"][0] == "{")
    return [json.loads(line) for line in asked.splitlines()]


def tidy(request, fix=fixes):
    records = records_in(request)
    wanted = re.search(r"(?:has the right|Check) ([\w, ]+?)(?: in every one)?\.", request.system)[1].split(", ")
    found = [{name: value for name, value in fix(record).items() if name in wanted} for record in records]
    if not is_batch(request):
        return {name: records[0][name] for name in wanted} | found[0] | about(found[0])
    groups, id_name = {}, next(iter(records[0]))
    for record, changed in zip(records, found, strict=True):
        if changed:
            group = groups.setdefault(about(changed)["reason"], about(changed) | {"changes": []})
            group["changes"].append({id_name: record[id_name]} | changed)
    return {"groups": list(groups.values())}


def definition(dataset="beers", limits=None, **stage):
    return {
        "name": f"tidy-{dataset}",
        "instructions": INSTRUCTIONS,
        "datasets": {dataset: {"read": FIELDS, "write": FIELDS}},
        "workflow": [{"name": "tidy", "each": dataset, **stage}],
    } | ({"limits": limits} if limits else {})
