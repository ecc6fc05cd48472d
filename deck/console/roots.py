"""The path that a user's console lives under.

A browser sends a host's cookies to all its ports, and so to anyone's server on 127.0.0.1. But it
keeps a cookie to its path, so the session's has one that nobody can guess without the token.

A tab that is left open goes on asking, and when DECK has stopped its port may be anyone's. So over
plain HTTP, both the path and the cookie are worth nothing once this process has ended.
"""

import hmac
from contextvars import ContextVar
from urllib.parse import quote

from starlette.requests import HTTPConnection

from deck.config.schema import is_loopback
from ledger.sign_ins import pepper_for

PRIVATE_ROOT = "/u/{root_key}"

current_root: ContextVar[str] = ContextVar("root", default="")
"""Of the request that is being answered. Every link starts with it."""


def root_of(connection: HTTPConnection) -> str:
    key = connection.path_params.get("root_key")
    return PRIVATE_ROOT.format(root_key=quote(key)) if key else ""


def is_direct(connection: HTTPConnection) -> bool:
    """Whether this is plain HTTP with no proxy. Only such a session ends with this process."""
    is_proxied = "x-forwarded-for" in connection.headers or has_own_host(connection)
    return not (is_proxied or connection.url.is_secure)


def root_for(token: str, session_secret: str) -> str:
    """The same at each sign-in, so that a new cookie replaces the old."""
    label = f"console root{pepper_for(session_secret)}"
    key = hmac.new(token.encode(), label.encode(), "sha256").hexdigest()[:24]
    return PRIVATE_ROOT.format(root_key=key)


def has_own_host(connection: HTTPConnection) -> bool:
    """As behind a reverse proxy, where the console needs no private root."""
    host = connection.headers.get("host", "localhost").lower()
    return ":" not in host and not is_loopback(host)
