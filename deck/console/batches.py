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

router = console_router()


class _Items(Window):
    troubled: bool = False


def _batches(visitor: Visitor) -> Batches:
    return Batches(visitor.ledger, visitor.user.user_id)


@router.get("/console/batches")
async def recent(visitor: SignedIn) -> Response:
    user_id, batches = visitor.user.user_id, await _batches(visitor).recent()
    batch_ids = [each["batch_id"] for each in batches]
    firsts = await visitor.ledger.database.all(
        user_id, "first_items", user_id=user_id, batch_ids=batch_ids
    )
    named_by = {item["batch_id"]: item for item in firsts}
    return visitor.page("batches.html", batches=batches, named_by=named_by, wording=wording)


@router.get("/console/batches/{batch_id}")
async def batch(visitor: SignedIn, batch_id: UUID) -> Response:
    asked, batches = visitor.read(_Items), _batches(visitor)
    found = await batches.status(batch_id, limit=0)
    items = await batches.items(batch_id, asked.offset, PAGE_ROWS + 1, asked.troubled)
    return visitor.page("batch.html", batch=found, items=items, asked=asked, wording=wording)


@router.get("/console/batches/{batch_id}/results")
async def export(visitor: SignedIn, batch_id: UUID) -> Response:
    batch = await _batches(visitor).status(batch_id, limit=0)
    if batch["counts"].keys() == {"EXPIRED"}:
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
