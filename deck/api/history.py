"""Reading the ledger."""

from typing import Annotated, NotRequired
from uuid import UUID

from fastapi import APIRouter, Query, Response
from typing_extensions import TypedDict

from contract.base import OmittedIfNone, Record
from deck import shapes
from deck.api.openapi.described import described
from deck.notario import damage
from deck.web.caller import Authenticated, json_reply
from ledger.log import history

router = APIRouter(prefix="/v1", tags=["Ledger"])


class Trace(TypedDict):
    """`damage` is there if the trace fails its check, even when no step is left."""

    steps: list[shapes.Step]
    damage: NotRequired[list[str]]


class RequestList(Record):
    requests: list[shapes.EndedRequest]
    warnings: OmittedIfNone[list[str]] = None


class Costs(shapes.Costs):
    warnings: NotRequired[list[str]]


@router.get("/traces", response_model=RequestList)
async def list_traces(
    caller: Authenticated, limit: Annotated[int, Query(ge=1, le=10_000)] = 20
) -> Response:
    """List the latest requests.

    Newest first. The owner sees everyone's.
    """
    requests = await history.recent_requests(caller.ledger.database, caller.user, limit)
    checked = await caller.parts.notario.with_damage(requests)
    return json_reply(await damage.with_warnings(caller.ledger.database, {"requests": checked}))


@router.get("/traces/{trace_id}", response_model=Trace)
@described(fails=[404])
async def get_trace(caller: Authenticated, trace_id: UUID) -> Response:
    """Get a trace's steps, in order."""
    steps = await history.trace_steps(caller.ledger.database, caller.user, trace_id)
    if found := await caller.parts.notario.trace_damage(caller.user, trace_id):
        flagged = [step | {"audit_status": "FLAGGED"} for step in steps]
        return json_reply({"steps": flagged, "damage": found})
    return json_reply({"steps": steps})


@router.get("/costs", response_model=Costs)
async def get_costs(
    caller: Authenticated, days: Annotated[int, Query(ge=1, le=36_500)] = 30
) -> Response:
    """Get spending by UTC day, module and provider."""
    costs = await history.costs(caller.ledger.database, caller.user, days)
    return json_reply(await damage.with_warnings(caller.ledger.database, costs))
