"""Fetching what a provider has made, or its progress. The job may be paid for already."""

import asyncio
import base64
import contextlib

from yarl import URL

from contract.errors import TargetFailure, TargetUnavailable
from providers.base import Target
from providers.commercial.exchange import is_providers
from providers.commercial.route import Route
from providers.pictures import MAX_PICTURE_BYTES
from providers.replies import invalid, read_body
from providers.session import opened

_TRIES = 4


def file_address(target: Target, named: object) -> URL:
    """A reply must not be able to send DECK anywhere but to the provider."""
    with contextlib.suppress(ValueError):
        if isinstance(named, str) and is_providers(target, url := URL(named, encoded=True)):
            return url
    raise invalid(target, "its picture is not at one of its own hosts, nor at its api_base")


async def picture_at(route: Route, named: object) -> str:
    """In base64. The key is not sent for it."""
    return base64.b64encode(await fetch(route, file_address(route.target, named), {})).decode()


async def fetch(route: Route, url: URL | str, headers: dict[str, str]) -> bytes:
    for failed in range(1, _TRIES):
        with contextlib.suppress(TargetUnavailable):
            return await _once(route, url, headers)
        await asyncio.sleep(0.1 * 2**failed)
    return await _once(route, url, headers)


async def _once(route: Route, url: URL | str, headers: dict[str, str]) -> bytes:
    target = route.target
    try:
        async with opened(route.session, target, "GET", url, headers) as reply:
            if reply.ok:
                return await read_body(target, reply.content.iter_any(), MAX_PICTURE_BYTES)
    except TargetFailure as failure:
        failure.unbilled = False
        raise
    kind = TargetUnavailable if reply.status == 429 or reply.status >= 500 else TargetFailure
    raise kind(f"{target.name} took the job, and then answered HTTP {reply.status}")
