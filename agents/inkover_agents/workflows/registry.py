"""A host's Python stages."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ImproperlyConfigured

StageFunction = Callable[[Any], Any]

_stages: dict[str, StageFunction] = {}


def register_stage(function: StageFunction | str | None = None, *, name: str | None = None) -> Any:
    """Let workflows name this function as a stage's `code`. Use it as a decorator, in an app's stages.py.

    It is given a StageContext, and returns anything that is JSON. A resumed run may call it again.
    """
    if not callable(function):
        return lambda decorated: register_stage(decorated, name=function or name)
    name = name or function.__name__
    known = _stages.setdefault(name, function)
    if (known.__module__, known.__qualname__) != (function.__module__, function.__qualname__):
        raise ImproperlyConfigured(f"Two stages are registered as {name!r}.")
    _stages[name] = function
    return function


def registered() -> dict[str, StageFunction]:
    return _stages
