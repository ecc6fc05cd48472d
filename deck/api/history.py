"""Reading the ledger."""

from typing import Annotated, NotRequired
from uuid import UUID

from fastapi import APIRouter, Query, Response
from typing_extensions import TypedDict

from deck import shapes
from deck.api.door import Entered, json_reply
from deck.api.openapi.described import described
from deck.api.trust import notario_of
from ledger import history

router = APIRouter(prefix="/v1")


class Trace(TypedDict):
    """`damage` is there if the trace fails its check, even when no step is left."""

    steps: list[shapes.Step]
    damage: NotRequired[list[str]]


@router.get("/traces")
@described(gives={"requests": list[shapes.EndedRequest]})
async def traces(door: Entered, limit: Annotated[int, Query(ge=1, le=10_000)] = 20) -> Response:
    requests = await history.recent_requests(door.ledger.database, door.user, limit)
    return json_reply({"requests": await notario_of(door).with_damage(requests)})


@router.get("/traces/{trace_id}")
@described(gives=Trace)
async def trace(door: Entered, trace_id: UUID) -> Response:
    steps = await history.trace_steps(door.ledger.database, door.user, trace_id)
    if damage := await notario_of(door).trace_damage(door.user, trace_id):
        flagged = [step | {"audit_status": "FLAGGED"} for step in steps]
        return json_reply({"steps": flagged, "damage": damage})
    return json_reply({"steps": steps})


@router.get("/costs")
@described(gives=shapes.Costs)
async def costs(door: Entered, days: Annotated[int, Query(ge=1, le=36_500)] = 30) -> Response:
    return json_reply(await history.costs(door.ledger.database, door.user, days))
