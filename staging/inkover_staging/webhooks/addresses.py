"""Where webhooks may go. An owner chooses among what the operator allows, which by default is nothing."""

import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from django.conf import settings

from inkover_staging.errors import InvalidInput

PORTS = {"http": 80, "https": 443}
# So plain that no two parsers can read it differently: no user name, backslash, fragment or space.
_PLAIN = re.compile(
    r"https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?][\w\-.~%!$&'()*+,;=:@/?]*)?", re.I | re.A
)


def allowed_prefixes() -> list[str]:
    given = getattr(settings, "INKOVER_WEBHOOK_URLS", ())
    return [given] if isinstance(given, str) else list(given)


def _parts(url: str) -> tuple[tuple[str, str | None, int], list[str]] | None:
    """Its origin and the segments of its path."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    climbs = any(segment.partition(";")[0] in (".", "..") for segment in re.split(r"[/\\]", unquote(parts.path)))
    if len(url) > 2000 or not _PLAIN.fullmatch(url) or climbs:
        return None
    origin = (parts.scheme, parts.hostname, PORTS[parts.scheme] if port is None else port)
    return origin, parts.path.rstrip("/").split("/")


def is_plain(url: str) -> bool:
    return _parts(url) is not None


def host_of(url: str) -> str | None:
    """For logs and messages: the rest of an address may be a credential."""
    return urlsplit(url).hostname


def is_allowed(url: str, prefixes: Iterable[str]) -> bool:
    """The scheme, host and port are those of a prefix, and the path is at or below its path."""
    if (wanted := _parts(url)) is None:
        return False
    return any(
        wanted[0] == origin and wanted[1][: len(path)] == path for origin, path in filter(None, map(_parts, prefixes))
    )


def check(url: str) -> None:
    if not is_plain(url):
        raise InvalidInput("An address is a plain http or https URL, with no user name, fragment, space or `..`.")
    if not is_allowed(url, allowed_prefixes()):
        raise InvalidInput("The operator does not allow this address. They can add it to INKOVER_WEBHOOK_URLS.")
