"""The session's cookie, and telling the console's own pages from anyone else's."""

import hashlib

from starlette.requests import HTTPConnection

from contract.errors import PolicyRefusal, Unauthorized
from deck.api.door import bearer_token
from deck.sherpa.identity import authenticate
from ledger.books import Ledger
from ledger.sign_ins import SignIns
from ledger.users import User


def _ledger(connection: HTTPConnection) -> Ledger:
    ledger: Ledger = connection.app.state.alfred.services.ledger
    return ledger


def sign_ins(connection: HTTPConnection) -> SignIns:
    return SignIns(_ledger(connection).database)


def cookie_name(connection: HTTPConnection) -> str:
    """One for each database, since a browser sends a host's cookies to all its ports."""
    owner = _ledger(connection).users.owner
    return f"deck_{hashlib.sha256(owner.user_id.bytes).hexdigest()[:8]}"


def session_secret(connection: HTTPConnection) -> str:
    return connection.cookies.get(cookie_name(connection), "")


async def signed_in_user(connection: HTTPConnection) -> User:
    secret = session_secret(connection)
    if secret and (token := await sign_ins(connection).token_of_session(secret)):
        return await authenticate(connection.app.state.alfred.services, token)
    raise Unauthorized("You are signed out. Reload the page to sign in again.")


async def socket_user(socket: HTTPConnection) -> User:
    """A browser cannot give a WebSocket a bearer token, and any site's page may open one."""
    if (token := bearer_token(socket)) or not session_secret(socket):
        return await authenticate(socket.app.state.alfred.services, token)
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
