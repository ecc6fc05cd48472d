"""Notes how each caller is connected."""

from starlette.types import ASGIApp, Receive, Scope, Send

from deck.alfred.link import Link, current_link
from deck.config.schema import is_loopback


class LinkMiddleware:
    def __init__(self, app: ASGIApp, mutual_tls: bool) -> None:
        self._app = app
        self._mutual_tls = mutual_tls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Behind a local proxy, uvicorn takes the address from X-Forwarded-For.
        host, _ = scope.get("client") or ("", 0)
        plain = Link.LOOPBACK if is_loopback(host) else Link.REMOTE
        before = current_link.set(Link.MUTUAL_TLS if self._mutual_tls else plain)
        try:
            await self._app(scope, receive, send)
        finally:
            current_link.reset(before)
