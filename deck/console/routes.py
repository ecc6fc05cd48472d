"""Every route of the console."""

from pathlib import Path

import font_source_sans_pro
from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from contract.errors import NotFound
from deck.console import (
    audit,
    batches,
    overview,
    results,
    scripts,
    sign_in,
    state,
    talk,
    traces,
    try_it,
)
from deck.console.memories import adding, corrections, home, invoices, memory, wording
from deck.console.pages import TEMPLATES, console_router, see

_STATIC = StaticFiles(directory=Path(__file__).with_name("static"))
_FONTS = StaticFiles(directory=Path(font_source_sans_pro.__file__).with_name("files"))

TEMPLATES.filters |= wording.FILTERS

_rest = console_router()


@_rest.get("/console/static/{name}")
async def static(http: Request, name: str) -> Response:
    files = _FONTS if name.endswith(".otf") else _STATIC
    response = await files.get_response(name, http.scope)
    response.headers["Cache-Control"] = "no-cache"
    return response


@_rest.get("/console/")
async def root() -> Response:
    return see("/")


@_rest.get("/console/{path:path}")
async def unknown() -> Response:
    raise NotFound("The console has no such page")


router = APIRouter(include_in_schema=False)
for _routes in (sign_in, overview, traces, results, try_it, batches, state, audit):
    router.include_router(_routes.router)
for _routes in (home, adding, memory, corrections, invoices):
    router.include_router(_routes.router)
router.include_router(adding.sockets)
router.include_router(talk.router)
router.include_router(scripts.router)
router.include_router(_rest)
