"""The console's cookies, and telling the console's own pages from anyone else's."""

import functools
from zoneinfo import ZoneInfo, available_timezones

from starlette.requests import HTTPConnection

from contract.errors import PolicyRefusal, Unauthorized
from deck.console.roots import has_own_host, root_for, root_of
from deck.web.authentication import authenticate
from deck.web.parts import parts_of
from ledger.sign_ins import SignIns
from ledger.users import User

_zones = functools.cache(available_timezones)


def sign_ins(connection: HTTPConnection) -> SignIns:
    return SignIns(parts_of(connection).services.ledger.database)


def cookie_name(root: str) -> str:
    """The name includes the secret root, so that a server on another port cannot overwrite the
    cookie."""
    return "deck" + root.replace("/", "_")


def session_secret(connection: HTTPConnection) -> str:
    return connection.cookies.get(cookie_name(root_of(connection)), "")


def zone_of(connection: HTTPConnection) -> ZoneInfo:
    """The browser's time zone, which its first page leaves in a cookie."""
    name = connection.cookies.get("zone", "")
    return ZoneInfo(name if name in _zones() else "UTC")


async def signed_in_user(connection: HTTPConnection) -> User:
    secret, root = session_secret(connection), root_of(connection)
    token = secret and await sign_ins(connection).token_of_session(secret)
    if token and (root == root_for(token, secret) if root else has_own_host(connection)):
        return await authenticate(parts_of(connection).services, token)
    raise Unauthorized("You are signed out. Reload the page to sign in again.")


async def socket_user(socket: HTTPConnection) -> User:
    """Any site's page may open a WebSocket, so its origin is checked."""
    check_origin(socket)
    return await signed_in_user(socket)


def check_origin(connection: HTTPConnection) -> None:
    """A browser's own verdict comes first, since a proxy may have changed the host's name."""
    headers = connection.headers
    if site := headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:
        hosts = [*headers.getlist("host"), *headers.getlist("x-forwarded-host")]
        is_ours = "origin" not in headers or headers["origin"].partition("://")[2] in hosts
    if not is_ours:
        raise PolicyRefusal(
            "Only the console's own pages may do this. A reverse proxy must pass on the Host "
            "header, or set X-Forwarded-Host.",
            code="FOREIGN_ORIGIN",
        )
