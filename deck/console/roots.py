"""The path that a user's console lives under.

A browser sends a host's cookies to all its ports, and so to anyone's server on 127.0.0.1. But it
keeps a cookie to its path, so the session's has one that nobody can guess without the token.
"""

import hmac
from contextvars import ContextVar
from urllib.parse import quote

from starlette.requests import HTTPConnection

from deck.config.schema import is_loopback

PRIVATE_ROOT = "/u/{root_key}"

current_root: ContextVar[str] = ContextVar("root", default="")
"""Of the request that is being answered. Every link starts with it."""


def root_of(connection: HTTPConnection) -> str:
    key = connection.path_params.get("root_key")
    return PRIVATE_ROOT.format(root_key=quote(key)) if key else ""


def root_for(token: str) -> str:
    """The same at each sign-in, so that bookmarks last and a new cookie replaces the old."""
    key = hmac.new(token.encode(), b"console root", "sha256").hexdigest()[:24]
    return PRIVATE_ROOT.format(root_key=key)


def has_own_host(connection: HTTPConnection) -> bool:
    """As behind a reverse proxy, where the console needs no private root."""
    host = connection.headers.get("host", "localhost").lower()
    return ":" not in host and not is_loopback(host)
