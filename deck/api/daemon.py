"""Routes about the daemon itself."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from contract.base import Record
from contract.errors import PolicyRefusal
from deck.admin.doctor import Check
from deck.api.openapi.described import described
from deck.api.openapi.document import document
from deck.requests import Json
from deck.web.caller import Authenticated, to_json

router = APIRouter(tags=["Operating"])


class Health(Record):
    status: Literal["ok"] = "ok"


@router.get("/health")
async def health() -> Health:
    """See that DECK is listening."""
    return Health()


@router.get("/metrics")
@described(
    content={
        "text/plain": {
            "schema": {"type": "string"},
            "example": "deck_ledger_up 1.0\n",
        }
    },
    fails=[403],
)
async def metrics(caller: Authenticated) -> Response:
    """For the owner or a service, get Prometheus metrics."""
    if not (caller.user.is_owner or caller.user.is_service):
        raise PolicyRefusal("Only the owner or a service may read metrics", code="OWNER_ONLY")
    scraped = await caller.parts.metrics.scrape()
    return Response(scraped, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class Checks(Record):
    checks: list[Check]


@router.get("/v1/doctor")
@described(fails=[403])
async def doctor(caller: Authenticated) -> Checks:
    """For the owner, check the policy, the ledger, the storage and each target."""
    caller.require_owner()
    return Checks(checks=await caller.parts.doctor.checks())


@router.get("/openapi.json", response_model=Json)
async def openapi(caller: Authenticated) -> Response:
    """Get this document."""
    app = caller.http.app
    if not hasattr(app.state, "openapi"):
        app.state.openapi = to_json(await asyncio.to_thread(document, app))
    return Response(app.state.openapi, media_type="application/json")
