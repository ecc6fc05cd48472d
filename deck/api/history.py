"""Routes that read the ledger."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query
from pydantic import Field

from contract.base import OmittedIfNone, Record
from deck.api.openapi.described import described
from deck.notario import damage
from deck.web.caller import Authenticated, Caller
from ledger.log import history

router = APIRouter(prefix="/v1", tags=["Ledger"])

Days = Annotated[int, Query(ge=1, le=36_500)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


class Trace(Record):
    """`damage` is there if the trace fails its check, even when no step is left."""

    steps: list[history.Step]
    damage: OmittedIfNone[list[str]] = None


class _Report(Record):
    warnings: OmittedIfNone[list[str]] = Field(
        default=None, description="Present while the log is damaged, so rows may be missing."
    )


class RequestList(_Report):
    requests: list[history.EndedRequest]


class CallList(_Report):
    calls: list[history.ExternalCall]


class Costs(_Report):
    rows: list[history.DayCost]
    total_usd: float
    unknown_costs: int
    self_hosted_share: float | None


async def _warnings(caller: Caller) -> list[str] | None:
    return await damage.warnings(caller.ledger.database) or None


@router.get("/traces")
async def list_traces(caller: Authenticated, limit: Limit = 20) -> RequestList:
    """List the latest requests.

    Newest first. The owner sees everyone's.
    """
    requests = await history.recent_requests(caller.ledger.database, caller.user, limit)
    await caller.parts.notario.mark_damage(requests)
    return RequestList(requests=requests, warnings=await _warnings(caller))


@router.get("/traces/{trace_id}")
@described(fails=[404])
async def get_trace(caller: Authenticated, trace_id: UUID) -> Trace:
    """Get a trace's steps, in order."""
    steps = await history.trace_steps(caller.ledger.database, caller.user, trace_id)
    if found := await caller.parts.notario.trace_damage(caller.user, trace_id):
        for step in steps:
            step.audit_status = "FLAGGED"
    return Trace(steps=steps, damage=found or None)


@router.get("/external")
async def list_external_calls(caller: Authenticated, limit: Limit = 20) -> CallList:
    """List what left the machine, and for which provider."""
    calls = await history.external_calls(caller.ledger.database, caller.user, limit)
    return CallList(calls=calls, warnings=await _warnings(caller))


@router.get("/costs")
async def get_costs(caller: Authenticated, days: Days = 30) -> Costs:
    """Get spending by UTC day, module and provider."""
    rows = await history.costs(caller.ledger.database, caller.user, days)
    return Costs(
        rows=rows,
        # The ledger keeps ten decimal places, so any further digit is a rounding error.
        total_usd=round(sum(row.cost_usd or 0 for row in rows), 10),
        unknown_costs=sum(row.unknown_costs for row in rows),
        self_hosted_share=history.self_hosted_share(rows),
        warnings=await _warnings(caller),
    )
