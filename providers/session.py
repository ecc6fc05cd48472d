"""The HTTP session for calls to workers and to one's own servers."""

import aiohttp

from providers import failures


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
