"""Signing in, by a link or a token, and out."""

import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from contract.errors import Unauthorized
from deck.alfred.intake import within_limit
from deck.console.cookies import check_origin, cookie_name, session_secret, sign_ins
from deck.console.language import _
from deck.console.pages import SIGN_IN, address, console_router, page, see
from deck.console.roots import has_own_host, is_direct, root_for, root_of
from deck.console.visitor import SignedIn, read_fields
from deck.web.authentication import authenticate
from deck.web.caller import Authenticated, bearer_token, json_reply
from deck.web.parts import parts_of
from ledger.sign_ins import LINK_LIFETIME, SESSION_LIFETIME

router = console_router()

_OUR_PATH = re.compile(r"/($|\?|console/)")


@router.post("/console/links")
async def add_link(caller: Authenticated) -> Response:
    """Only the owner gets links.

    Another user's link could trick someone into uploading files to that user's account.
    """
    caller.require_owner()
    http = caller.http
    code = await sign_ins(http).add(
        caller.user.user_id, bearer_token(http), is_link=True, ends_with_process=is_direct(http)
    )
    url = str(caller.http.base_url).rstrip("/") + address(SIGN_IN, code=code)
    return json_reply({"url": url, "expires_in_s": int(LINK_LIFETIME.total_seconds())}, 201)


@router.get(SIGN_IN)
async def sign_in_page(http: Request, code: str = "", then: str = "") -> Response:
    if not code:
        return page(http, "sign_in.html", then=then, problem=None)
    token = await sign_ins(http).token_of_link(code)
    return await _sign_in(http, token or "", then, _("That link has expired, or was used already."))


@router.post(SIGN_IN)
async def sign_in(http: Request) -> Response:
    check_origin(http)
    chunks = within_limit(http.stream(), 1, "json_mb")
    form = read_fields(b"".join([chunk async for chunk in chunks]))
    token = form.get("token", "").strip()
    return await _sign_in(http, token, form.get("then", ""), _("DECK does not know that token."))


async def _sign_in(http: Request, token: str, then: str, problem: str) -> Response:
    try:
        user = await authenticate(parts_of(http).services, token)
    except Unauthorized:
        return page(http, "sign_in.html", status=401, then=then, problem=problem)
    await sign_ins(http).end(session_secret(http))
    secret = await sign_ins(http).add(user.user_id, token, ends_with_process=is_direct(http))
    root = "" if has_own_host(http) else root_for(token, secret)
    response = RedirectResponse(root + (then if _OUR_PATH.match(then) else "/"), 303)
    response.set_cookie(
        cookie_name(root),
        secret,
        max_age=int(SESSION_LIFETIME.total_seconds()),
        path=f"{root}/",
        httponly=True,
        samesite="lax",
        # A proxy may have ended TLS without saying so.
        secure=http.headers.get("origin", http.url.scheme).startswith("https"),
    )
    return response


@router.post("/console/sign-out")
async def sign_out(visitor: SignedIn) -> Response:
    await sign_ins(visitor.http).end(session_secret(visitor.http))
    response, root = see(SIGN_IN), root_of(visitor.http)
    response.delete_cookie(cookie_name(root), path=f"{root}/")
    return response


@router.get("/console/presence")
async def presence(visitor: SignedIn) -> Response:
    """A page in view asks for this now and then, so that a background daemon stays."""
    return Response(status_code=204)
