"""Routes about the daemon itself."""

import asyncio

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from contract.errors import PolicyRefusal
from deck import shapes
from deck.api.door import Entered, json_reply, to_json
from deck.api.openapi.described import described
from deck.api.openapi.document import document

router = APIRouter()


@router.get("/health")
@described(gives=shapes.Alive)
async def health() -> Response:
    return json_reply({"status": "ok"})


@router.get("/metrics")
@described()
async def metrics(door: Entered) -> Response:
    if not (door.user.is_owner or door.user.is_service):
        raise PolicyRefusal("Only the owner or a service may read metrics", code="OWNER_ONLY")
    scraped = await door.http.app.state.metrics.scrape()
    return Response(scraped, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json")
@described(gives=shapes.Object)
async def openapi(door: Entered) -> Response:
    app = door.http.app
    if not hasattr(app.state, "openapi"):
        app.state.openapi = to_json(await asyncio.to_thread(document, app))
    return Response(app.state.openapi, media_type="application/json")
