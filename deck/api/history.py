"""Reading the ledger."""

from typing import Annotated, NotRequired
from uuid import UUID

from fastapi import APIRouter, Query, Response
from typing_extensions import TypedDict

from contract.base import Record
from deck import shapes
from deck.api.openapi.described import described
from deck.web.caller import Authenticated, json_reply
from ledger.log import history

router = APIRouter(prefix="/v1", tags=["Ledger"])


class Trace(TypedDict):
    """`damage` is there if the trace fails its check, even when no step is left."""

    steps: list[shapes.Step]
    damage: NotRequired[list[str]]


class RequestList(Record):
    requests: list[shapes.EndedRequest]


@router.get("/traces", response_model=RequestList)
async def list_traces(
    caller: Authenticated, limit: Annotated[int, Query(ge=1, le=10_000)] = 20
) -> Response:
    """List the latest requests.

    Newest first. The owner sees everyone's.
    """
    requests = await history.recent_requests(caller.ledger.database, caller.user, limit)
    return json_reply({"requests": await caller.parts.notario.with_damage(requests)})


@router.get("/traces/{trace_id}", response_model=Trace)
@described(fails=[404])
async def get_trace(caller: Authenticated, trace_id: UUID) -> Response:
    """Get a trace's steps, in order."""
    steps = await history.trace_steps(caller.ledger.database, caller.user, trace_id)
    if damage := await caller.parts.notario.trace_damage(caller.user, trace_id):
        flagged = [step | {"audit_status": "FLAGGED"} for step in steps]
        return json_reply({"steps": flagged, "damage": damage})
    return json_reply({"steps": steps})


@router.get("/costs", response_model=shapes.Costs)
async def get_costs(
    caller: Authenticated, days: Annotated[int, Query(ge=1, le=36_500)] = 30
) -> Response:
    """Get spending by UTC day, module and provider."""
    return json_reply(await history.costs(caller.ledger.database, caller.user, days))
