"""Reading the ledger."""

from typing import Annotated, NotRequired
from uuid import UUID

from fastapi import APIRouter, Query, Response
from typing_extensions import TypedDict

from deck import shapes
from deck.api.audit import notario_of
from deck.api.openapi.described import described
from deck.web.caller import Authenticated, json_reply
from ledger.log import history

router = APIRouter(prefix="/v1")


class Trace(TypedDict):
    """`damage` is there if the trace fails its check, even when no step is left."""

    steps: list[shapes.Step]
    damage: NotRequired[list[str]]


@router.get("/traces")
@described(gives={"requests": list[shapes.EndedRequest]})
async def traces(
    caller: Authenticated, limit: Annotated[int, Query(ge=1, le=10_000)] = 20
) -> Response:
    requests = await history.recent_requests(caller.ledger.database, caller.user, limit)
    return json_reply({"requests": await notario_of(caller).with_damage(requests)})


@router.get("/traces/{trace_id}")
@described(gives=Trace)
async def trace(caller: Authenticated, trace_id: UUID) -> Response:
    steps = await history.trace_steps(caller.ledger.database, caller.user, trace_id)
    if damage := await notario_of(caller).trace_damage(caller.user, trace_id):
        flagged = [step | {"audit_status": "FLAGGED"} for step in steps]
        return json_reply({"steps": flagged, "damage": damage})
    return json_reply({"steps": steps})


@router.get("/costs")
@described(gives=shapes.Costs)
async def costs(
    caller: Authenticated, days: Annotated[int, Query(ge=1, le=36_500)] = 30
) -> Response:
    return json_reply(await history.costs(caller.ledger.database, caller.user, days))
