"""Batches: their progress, and retrying or cancelling them."""

from uuid import UUID

from fastapi import Response

from contract.errors import NotFound
from deck.batches import wording
from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, Window
from deck.console.visitor import SignedIn, Visitor
from deck.web.batch_results import results_reply
from ledger.batches import Batches
from ledger.batches.status import BatchReader

router = console_router()


class _Items(Window):
    troubled: bool = False


def _batches(visitor: Visitor) -> Batches:
    return Batches(visitor.ledger, visitor.user.user_id)


def _reader(visitor: Visitor) -> BatchReader:
    return BatchReader(visitor.ledger.database, visitor.user.user_id)


@router.get("/console/batches")
async def recent(visitor: SignedIn) -> Response:
    summaries = await _reader(visitor).recent()
    named_by = await _reader(visitor).first_items([each.batch_id for each in summaries])
    batches = [each.model_dump() for each in summaries]
    return visitor.page("batches.html", batches=batches, named_by=named_by, wording=wording)


@router.get("/console/batches/{batch_id}")
async def batch(visitor: SignedIn, batch_id: UUID) -> Response:
    asked, reader = visitor.read(_Items), _reader(visitor)
    found = (await reader.summary(batch_id)).model_dump()
    items = await reader.items(batch_id, asked.offset, PAGE_ROWS + 1, asked.troubled)
    return visitor.page("batch.html", batch=found, items=items, asked=asked, wording=wording)


@router.get("/console/batches/{batch_id}/results")
async def export(visitor: SignedIn, batch_id: UUID) -> Response:
    batch = await _reader(visitor).summary(batch_id)
    if batch.counts.keys() == {"EXPIRED"}:
        raise NotFound("Every result of this batch has expired", code="CONTENT_NOT_FOUND")
    response = results_reply(visitor, batch_id)
    response.headers["Content-Disposition"] = f'attachment; filename="batch-{batch_id}.jsonl"'
    return response


@router.post("/console/batches/{batch_id}/cancel")
async def cancel(visitor: SignedIn, batch_id: UUID) -> Response:
    await _batches(visitor).cancel(batch_id)
    return see(f"/console/batches/{batch_id}")


@router.post("/console/batches/{batch_id}/retry")
async def retry(visitor: SignedIn, batch_id: UUID) -> Response:
    await _batches(visitor).retry(batch_id)
    await visitor.parts.batches.wake()
    return see(f"/console/batches/{batch_id}")
