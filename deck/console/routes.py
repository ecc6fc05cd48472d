"""Every route of the console."""

from pathlib import Path

import font_source_sans_pro
from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from contract.errors import NotFound
from deck.console import (
    audit,
    batches,
    memories,
    overview,
    results,
    scripts,
    sign_in,
    state,
    talk,
    traces,
    try_it,
)
from deck.console.pages import console_router, see

_STATIC = StaticFiles(directory=Path(__file__).with_name("static"))
_FONTS = StaticFiles(directory=Path(font_source_sans_pro.__file__).with_name("files"))

_rest = console_router()


@_rest.get("/console/static/{name}")
async def static(http: Request, name: str) -> Response:
    files = _FONTS if name.endswith(".otf") else _STATIC
    response = await files.get_response(name, http.scope)
    response.headers["Cache-Control"] = "no-cache"
    return response


@_rest.get("/console/")
async def home() -> Response:
    return see("/")


@_rest.get("/console/{path:path}")
async def unknown() -> Response:
    raise NotFound("The console has no such page")


router = APIRouter(include_in_schema=False)
for _routes in (sign_in, overview, traces, results, try_it, batches, memories, state, audit):
    router.include_router(_routes.router)
router.include_router(talk.router)
router.include_router(scripts.router)
router.include_router(_rest)
