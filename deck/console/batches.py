"""Batches: their progress, and retrying or cancelling them."""

from uuid import UUID

from fastapi import Response

from contract.base import Block, Count
from deck.api import batches as api
from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS
from deck.console.visitor import SignedIn, Visitor
from ledger.batches import Batches

router = console_router()


class _Window(Block):
    offset: Count = 0


def _batches(visitor: Visitor) -> Batches:
    return Batches(visitor.ledger, visitor.user.user_id)


@router.get("/console/batches")
async def recent(visitor: SignedIn) -> Response:
    return visitor.page("batches.html", batches=await _batches(visitor).recent())


@router.get("/console/batches/{batch_id}")
async def batch(visitor: SignedIn, batch_id: UUID) -> Response:
    offset = visitor.read(_Window).offset
    found = await _batches(visitor).status(batch_id, offset, PAGE_ROWS)
    return visitor.page("batch.html", batch=found, offset=offset, page_rows=PAGE_ROWS)


@router.get("/console/batches/{batch_id}/results")
async def export(visitor: SignedIn, batch_id: UUID) -> Response:
    response = await api.export(visitor, batch_id)
    response.headers["Content-Disposition"] = f'attachment; filename="batch-{batch_id}.jsonl"'
    return response


@router.post("/console/batches/{batch_id}/cancel")
async def cancel(visitor: SignedIn, batch_id: UUID) -> Response:
    await _batches(visitor).cancel(batch_id)
    return see(f"/console/batches/{batch_id}")


@router.post("/console/batches/{batch_id}/retry")
async def retry(visitor: SignedIn, batch_id: UUID) -> Response:
    await _batches(visitor).retry(batch_id)
    await visitor.background.wake_batches()
    return see(f"/console/batches/{batch_id}")
