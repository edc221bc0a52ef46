"""The queues, kept apart so that long runs hold up neither the tick nor people's work."""

RUNS, PEOPLE, TICKS = ALL = ("runs", "people", "ticks")

# Any other task goes to RUNS.
ROUTES = {
    "inkover.tick": {"queue": TICKS},
    "inkover.decide": {"queue": PEOPLE},
    "inkover.prune": {"queue": PEOPLE},
    "inkover.digest": {"queue": PEOPLE},
    "inkover.send_webhooks": {"queue": PEOPLE},
    "inkover.probe": {"queue": PEOPLE},
    "inkover.deliver": {"queue": PEOPLE},
}


def lane_of(task_name: str) -> str:
    return ROUTES.get(task_name, {"queue": RUNS})["queue"]
