"""Routes about the daemon itself."""

import asyncio

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from contract.errors import PolicyRefusal
from deck import shapes
from deck.api.openapi.described import described
from deck.api.openapi.document import document
from deck.web.caller import Authenticated, json_reply, to_json

router = APIRouter()


@router.get("/health")
@described(gives=shapes.Alive)
async def health() -> Response:
    return json_reply({"status": "ok"})


@router.get("/metrics")
@described()
async def metrics(caller: Authenticated) -> Response:
    if not (caller.user.is_owner or caller.user.is_service):
        raise PolicyRefusal("Only the owner or a service may read metrics", code="OWNER_ONLY")
    scraped = await caller.http.app.state.metrics.scrape()
    return Response(scraped, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json")
@described(gives=shapes.Object)
async def openapi(caller: Authenticated) -> Response:
    app = caller.http.app
    if not hasattr(app.state, "openapi"):
        app.state.openapi = to_json(await asyncio.to_thread(document, app))
    return Response(app.state.openapi, media_type="application/json")
