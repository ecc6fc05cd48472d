"""Routes that read the ledger."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query
from pydantic import Field

from contract.base import OmittedIfNone, Record
from contract.errors import SetupUnusable
from deck.alfred.calling.budget import budget_name
from deck.api.openapi.described import described
from deck.notario import damage
from deck.web.budgets import Period, budgets_for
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


class BudgetReport(Record):
    """A budget's limit, and what providers have taken of it in this UTC day or month."""

    period: Period
    user: str | None = Field(
        description="`owner`, or a user's e-mail address, or else their id. "
        "Null for a budget that everyone shares."
    )
    limit_usd: float
    spent_usd: float | None = Field(description="Of a shared budget, only the owner sees this.")
    refused_usd: float | None = Field(
        description="The price of a call that was refused today, if too little is left for it."
    )
    renews_at: datetime


class Costs(_Report):
    rows: list[history.DayCost]
    total_usd: float
    unknown_costs: int
    self_hosted_share: float | None
    budgets: list[BudgetReport] | None = Field(
        description="The caller's and the shared ones. The owner also gets other users' that are "
        "nearly spent. Null while `deployment.yaml` or the vault is faulty."
    )


async def _warnings(caller: Caller) -> list[str] | None:
    return await damage.warnings(caller.ledger.database) or None


async def _budgets(caller: Caller) -> list[BudgetReport] | None:
    try:
        limits = caller.config.budgets
    except SetupUnusable:
        return None
    return [
        BudgetReport(
            period=use.period,
            user=budget_name(use.user) if use.user else None,
            limit_usd=use.limit,
            spent_usd=None if use.is_private else float(use.spent),
            refused_usd=float(use.refused_usd) if use.has_refused else None,
            renews_at=use.renews_at,
        )
        for use in await budgets_for(caller.ledger.database, limits, caller.user)
        if use.limit is not None
    ]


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
    """Get spending by UTC day, module and provider, and what is used of each budget."""
    rows = await history.costs(caller.ledger.database, caller.user, days)
    return Costs(
        rows=rows,
        # The ledger keeps ten decimal places, so any further digit is a rounding error.
        total_usd=round(sum(row.cost_usd or 0 for row in rows), 10),
        unknown_costs=sum(row.unknown_costs for row in rows),
        self_hosted_share=history.self_hosted_share(rows),
        budgets=await _budgets(caller),
        warnings=await _warnings(caller),
    )
