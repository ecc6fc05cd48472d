"""Reading the ledger."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from deck import shapes
from deck.api.door import Entered, json_reply
from deck.api.openapi.described import described
from ledger import history

router = APIRouter(prefix="/v1")


@router.get("/traces")
@described(gives={"requests": list[shapes.EndedRequest]})
async def traces(door: Entered, limit: Annotated[int, Query(ge=1, le=10_000)] = 20) -> Response:
    requests = await history.recent_requests(door.ledger.database, door.user, limit)
    return json_reply({"requests": requests})


@router.get("/traces/{trace_id}")
@described(gives={"steps": list[shapes.Step]})
async def trace(door: Entered, trace_id: UUID) -> Response:
    return json_reply(
        {"steps": await history.trace_steps(door.ledger.database, door.user, trace_id)}
    )


@router.get("/costs")
@described(gives=shapes.Costs)
async def costs(door: Entered, days: Annotated[int, Query(ge=1, le=36_500)] = 30) -> Response:
    return json_reply(await history.costs(door.ledger.database, door.user, days))
