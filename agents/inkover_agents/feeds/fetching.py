"""Copying a feed's source into a file of the worker's own, within the operator's limits."""

import asyncio
import fnmatch
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import httpx

from inkover_agents import conf
from inkover_agents.feeds import sources, uploads
from inkover_agents.runtime.context import RunContext
from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.webhooks import addresses

MAX_REDIRECTS = 5
CONNECT_SECONDS = 15


def fetch(context: RunContext, source: str, into: IO[bytes]) -> str:
    """Returns what to call the file."""
    organization = context.run.organization
    if sources.is_address(source):
        context.wait_for(_download(source, sources.allowed(organization), into))
    elif sources.is_upload(source):
        uploads.copy(organization, source, into)
    else:
        source = _copy(source, sources.allowed(organization), into)
    into.seek(0)
    return sources.label(source)


def _write(into: IO[bytes], data: bytes, entry: conf.FeedSource) -> None:
    if into.tell() + len(data) > entry.max_megabytes * 10**6:
        raise LimitReached(f"The file is larger than the limit of {entry.max_megabytes:,g} MB.")
    into.write(data)


def _copy(path: str, entries: list[conf.FeedSource], into: IO[bytes]) -> str:
    folder, name = os.path.split(path)
    try:
        names = fnmatch.filter(os.listdir(folder), name) if "*" in name else [name]
        found = [os.path.join(folder, one) for one in names if one == name or not one.startswith(".")]
        if not (files := list(filter(os.path.isfile, found))):
            raise InvalidInput(f"There is no file {path}.")
        newest = max(files, key=lambda file: (os.path.getmtime(file), file))
        entry = sources.entry_for_path(real := os.path.realpath(newest), entries)
        with open(real, "rb") as file:
            before = os.fstat(file.fileno())
            while data := file.read(1 << 20):
                _write(into, data, entry)
            if (into.tell(), os.fstat(file.fileno()).st_mtime_ns) != (before.st_size, before.st_mtime_ns):
                raise InvalidInput(f"{newest} was being written to while it was read.")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    return newest


async def _download(url: str, entries: list[conf.FeedSource], into: IO[bytes]) -> None:
    host, seconds = addresses.host_of(url), sources.entry_for_address(url, entries).timeout
    try:
        async with (
            asyncio.timeout(seconds),
            httpx.AsyncClient(timeout=httpx.Timeout(None, connect=CONNECT_SECONDS)) as client,
        ):
            for _ in range(MAX_REDIRECTS + 1):
                if not (url := await _get(client, url, entries, into)):
                    return
    except TimeoutError:
        raise LimitReached(f"{host} did not send the file within {seconds:g} seconds.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:  # Its message may quote a credential.
        raise InvalidInput(f"The file could not be fetched from {host}: {type(error).__name__}.") from None
    raise InvalidInput(f"{host} redirected more than {MAX_REDIRECTS} times.")


async def _get(client: httpx.AsyncClient, url: str, entries: list[conf.FeedSource], into: IO[bytes]) -> str:
    """Returns where it redirects to, if it does. Each address gets only the credentials of the entry that allows it."""
    entry, host = sources.entry_for_address(url, entries), addresses.host_of(url)
    headers = {"user-agent": "Inkover"} | {name: conf.expand(value) for name, value in entry.headers.items()}
    query = {name: conf.expand(value) for name, value in entry.query.items()}
    target = httpx.URL(url).copy_merge_params(query) if query else httpx.URL(url)
    auth = (conf.expand(entry.username), conf.expand(entry.password)) if entry.username else None
    client.cookies.clear()
    with _unlogged(target):
        async with client.stream("GET", target, headers=headers, auth=auth) as response:
            if response.has_redirect_location:
                return _redirect(str(httpx.URL(url).join(response.headers["location"])), host, entries)
            if response.status_code != 200:
                advice = " The operator can give it credentials under `feeds`." * (response.status_code in (401, 403))
                raise InvalidInput(f"{host} answered {response.status_code}.{advice}")
            async for data in response.aiter_bytes():
                _write(into, data, entry)
    return ""


def _redirect(url: str, host: str | None, entries: list[conf.FeedSource]) -> str:
    if not addresses.is_allowed(url, [entry.url for entry in entries if entry.url]):
        raise InvalidInput(
            f"{host} redirected to an address on {httpx.URL(url).host} that the operator does not allow."
        )
    return url


@contextmanager
def _unlogged(url: httpx.URL) -> Iterator[None]:
    """httpx logs each address that it fetches, and this one may hold a credential."""

    def is_another(record: logging.LogRecord) -> bool:
        return str(url) not in record.getMessage()

    logging.getLogger("httpx").addFilter(is_another)
    try:
        yield
    finally:
        logging.getLogger("httpx").removeFilter(is_another)
