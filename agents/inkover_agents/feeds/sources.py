"""Where a feed may come from: an upload, or a folder or an address that the operator's settings allow."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from inkover_agents import conf
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization
from inkover_staging.webhooks import addresses

UPLOAD_NAME = re.compile(r"\w[\w .()-]{0,199}")


def is_address(source: str) -> bool:
    return "://" in source


def is_upload(source: str) -> bool:
    return bool(UPLOAD_NAME.fullmatch(source))


def label(source: str) -> str:
    """How proposals and messages name it. An address's query may be a credential."""
    if is_address(source):
        return urlsplit(source).path.rpartition("/")[2] or str(addresses.host_of(source))
    return os.path.basename(source)


def allowed(organization: Organization) -> list[conf.FeedSource]:
    return [entry for entry in conf.current().feeds.values() if organization.slug in entry.organizations]


def check(source: str, organization: Organization) -> None:
    if is_address(source):
        entry_for_address(source, allowed(organization))
    elif os.path.isabs(source) and source.isprintable():
        entry_for_path(source, allowed(organization))
    elif not is_upload(source):
        raise InvalidInput("source: Give the name of an uploaded file, an address, or a file's absolute path.")


def entry_for_address(url: str, entries: list[conf.FeedSource]) -> conf.FeedSource:
    """Of several that allow it, the narrowest."""
    if not addresses.is_plain(url):
        raise InvalidInput("source: An address is a plain http or https URL, with no user name, space or `..`.")
    if fitting := [entry for entry in entries if entry.url and addresses.is_allowed(url, [entry.url])]:
        return max(fitting, key=lambda entry: len(entry.url or ""))
    raise InvalidInput(
        f"source: The operator does not allow this address on {addresses.host_of(url)}. They can add it under `feeds`."
    )


def entry_for_path(path: str, entries: list[conf.FeedSource]) -> conf.FeedSource:
    """Links are followed, so that none leads out of the folder."""
    real = Path(os.path.realpath(path))
    for entry in entries:
        if entry.folder and real.is_relative_to(os.path.realpath(entry.folder)):
            return entry
    raise InvalidInput("source: The operator does not allow this folder. They can add it under `feeds`.")
