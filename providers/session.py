"""The HTTP session for calls to workers, servers and providers."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from yarl import URL

from contract.runtime.tls import client_context
from contract.runtime.tracing import trace_headers
from providers import failures
from providers.base import Target
from providers.replies import read_body


async def _refuse_redirect(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """For every request, since a WebSocket's handshake has no `allow_redirects`."""
    reply = await send(request)
    if 300 <= reply.status < 400:
        reply.close()
        raise failures.status_failure("The endpoint answered with a redirect", reply.status, None)
    return reply


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        middlewares=[_refuse_redirect],
        # Idle connections are dropped before the 5 s at which servers close them, because a job
        # that fails on a closed one is not sent again.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,
    )


def authorization(target: Target) -> dict[str, str]:
    key = failures.usable_key(target)
    return {"Authorization": f"Bearer {key}"} if key else {}


@contextlib.asynccontextmanager
async def opened(
    session: aiohttp.ClientSession,
    target: Target,
    method: str,
    url: URL | str,
    headers: dict[str, str],
    **more: Any,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """The reply, whatever its status, with its body still to be read. It adds no key."""
    headers, tls = trace_headers(target.tier) | headers, client_context(target.tls_bundle)
    try:
        async with session.request(method, url, headers=headers, ssl=tls, **more) as reply:
            yield reply
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL):
        raise failures.unreachable(target) from None
    except (aiohttp.ClientError, OSError):
        raise failures.dropped(target) from None


async def request(
    session: aiohttp.ClientSession,
    target: Target,
    method: str,
    url: URL | str,
    headers: dict[str, str],
    **more: Any,
) -> tuple[aiohttp.ClientResponse, bytes]:
    """The reply and its body, whatever its status."""
    headers = authorization(target) | headers
    async with opened(session, target, method, url, headers, **more) as reply:
        return reply, await read_body(target, reply.content.iter_any())
