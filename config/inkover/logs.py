"""The service's log: a line of text or one JSON object for each record, with no secret in it."""

import json
import logging
import os
import re
from datetime import UTC, datetime
from typing import Any

# Below WARNING the first print whole addresses, prompts or bodies, and the others several lines for each tick.
TALKATIVE = (
    *("httpx", "httpx2", "httpcore", "httpcore2", "openai", "anthropic", "mcp", "fastmcp"),
    *("celery.beat", "celery.worker.strategy", "celery.app.trace"),
)
MIN_SECRET_LENGTH = 8

_SECRET_NAME = re.compile(r"(^|_)(KEY|SECRET|TOKEN|PASSWORD)$", re.IGNORECASE)
_BY_SHAPE = r"(?<=://)[^\s/]+(?=@)|(?<=Bearer )[\w.~+/=-]{8,}|\b(?:ink_|whsec_|sk-)[\w+/=-]{16,}"


def configuration(level: str, as_json: bool, secret_key: str) -> dict[str, Any]:
    ours = {"handlers": [], "propagate": True}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "filters": {"run": {"()": "inkover_agents.logs.RunFilter"}},
        "formatters": {"line": {"()": Json if as_json else Text, "secret_key": secret_key}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line", "filters": ["run"]}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {
            **{name: ours | {"level": "NOTSET"} for name in ("django", "uvicorn", "uvicorn.error", "uvicorn.access")},
            **{name: {"level": "WARNING"} for name in TALKATIVE},
            "django.request": {"level": "ERROR"},
        },
    }


class Text(logging.Formatter):
    def __init__(self, secret_key: str) -> None:
        super().__init__()
        given = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
        known = sorted((s for s in [secret_key, *given] if len(s) >= MIN_SECRET_LENGTH), key=len, reverse=True)
        self.secrets = re.compile("|".join([*map(re.escape, known), _BY_SHAPE]))

    def fields(self, record: logging.LogRecord) -> dict[str, Any]:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "run": getattr(record, "run", None),
            "message": self.secrets.sub("[hidden]", record.getMessage()),
            "error": record.exc_info and self.secrets.sub("[hidden]", self.formatException(record.exc_info)),
        }
        return {name: value for name, value in fields.items() if value or name == "message"}

    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        run = f" run={fields['run']}" if "run" in fields else ""
        line = f"{fields['time']} {record.levelname} {record.name}{run}: {fields['message']}"
        return f"{line}\n{fields['error']}" if "error" in fields else line


class Json(Text):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))
