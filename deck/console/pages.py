"""Rendering pages, and the headers and error pages that every route of the console has."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from contract.errors import DeckError, NotFound, Unauthorized
from deck.console import wording
from deck.console.cookies import cookie_name
from deck.console.language import current_locale, preferred_locale, translations
from deck.console.messages import explain
from deck.console.paging import PAGE_ROWS
from deck.console.roots import current_root, root_of
from deck.web.caller import json_reply

log = logging.getLogger(__name__)

SIGN_IN = "/console/sign-in"

_NOTICE_S = 30

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Vary": "Accept-Language",
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a browser would not name a form's origin either.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def address(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return current_root.get() + (f"{path}?{urlencode(given)}" if given else path)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("deck.console"),
    extensions=["jinja2.ext.i18n"],
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.policies["ext.i18n.trimmed"] = True
TEMPLATES.install_gettext_callables(  # type: ignore[attr-defined]
    gettext=lambda message: translations().gettext(message),
    pgettext=lambda context, message: translations().pgettext(context, message),
    # Jinja would fill in the count as bare digits.
    ngettext=lambda one, many, count: (
        translations().ngettext(one, many, count).replace("%(num)s", wording.number(count))
    ),
    newstyle=True,
)
TEMPLATES.filters |= wording.FILTERS | {"zip": zip, "explain": explain}
TEMPLATES.globals |= {
    "address": address,
    "root": current_root.get,
    "locale": current_locale.get,
    "page_rows": PAGE_ROWS,
}


def render(template: str, /, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values)


def page(http: Request, template: str, /, status: int = 200, **values: object) -> Response:
    visitor = getattr(http.state, "visitor", None)
    done = http.cookies.get(_notice_cookie())
    shown = done if status == 200 else None
    response = HTMLResponse(render(template, visitor=visitor, done=shown, **values), status)
    if done:
        response.delete_cookie(_notice_cookie(), path=f"{current_root.get()}/")
    return response


def see(path: str, /, done: str | None = None, **query: object) -> Response:
    """Redirects.

    `done` names a notice to show once; it is kept out of the address, where a reload would show it
    again.
    """
    response = RedirectResponse(address(path, **query), 303)
    if done:
        path = f"{current_root.get()}/"
        response.set_cookie(_notice_cookie(), done, _NOTICE_S, path=path, httponly=True)
    return response


def _notice_cookie() -> str:
    return f"{cookie_name(current_root.get())}_done"


def _is_from_script(http: Request) -> bool:
    return http.headers.get("accept") == "application/json"


def error_json(error: DeckError) -> dict[str, str | None]:
    message = explain(error)
    return {"error": message.text, "details": message.details, "field": message.field}


def _as_json(redirect: Response) -> Response:
    """A script cannot read where a redirect leads without following it."""
    response = json_reply({"open": redirect.headers["location"]})
    for cookie in redirect.headers.getlist("set-cookie"):
        response.headers.append("set-cookie", cookie)
    return response


def _error_reply(http: Request, error: DeckError) -> Response:
    if _is_from_script(http):
        return json_reply(error_json(error), error.http_status)
    if isinstance(error, Unauthorized):
        path = http.url.path.removeprefix(current_root.get())
        wanted = path + (f"?{http.url.query}" if http.url.query else "")
        return see(SIGN_IN, then=http.method == "GET" and wanted != "/" and wanted)
    return page(http, "error.html", status=error.http_status, error=error)


class _ConsoleRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(http: Request) -> Response:
            current_root.set(root_of(http))
            current_locale.set(preferred_locale(http.headers.get("accept-language", "")))
            try:
                response = await handle(http)
            except RequestValidationError:
                response = _error_reply(http, NotFound("The console has no such page"))
            except DeckError as error:
                response = _error_reply(http, error)
            except (HTTPException, ClientDisconnect):
                raise
            except Exception:
                log.exception("A page of the console failed")
                response = _error_reply(http, DeckError("DECK's log has the place of the fault"))
            if response.status_code == 303 and _is_from_script(http):
                response = _as_json(response)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def console_router() -> APIRouter:
    return APIRouter(route_class=_ConsoleRoute)
