"""Batches: their progress, and retrying or cancelling them."""

import asyncio
from uuid import UUID

from fastapi import Response
from fastapi.responses import StreamingResponse

from contract.base import Block
from contract.errors import NotFound
from deck.batches import wording
from deck.console import batch_downloads
from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, Window
from deck.console.visitor import SignedIn, Visitor
from deck.formats import Format
from deck.web.batch_results import results_reply
from ledger.batches import Batches
from ledger.batches.status import BatchReader

router = console_router()


class _Items(Window):
    troubled: bool = False


class _Export(Block):
    format: batch_downloads.Download = "jsonl"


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
    asked, reader = visitor.read_filters(_Items), _reader(visitor)
    found = await reader.summary(batch_id)
    first = (await reader.first_items([batch_id])).get(batch_id)
    return visitor.page(
        "batch.html",
        batch=found.model_dump(),
        items=await reader.items(batch_id, asked.offset, PAGE_ROWS, asked.troubled),
        total=await reader.count_troubled(found) if asked.troubled else found.items_total,
        asked=asked,
        downloads=batch_downloads.downloads_for(first.module_name if first else ""),
        wording=wording,
    )


@router.get("/console/batches/{batch_id}/results")
async def export(visitor: SignedIn, batch_id: UUID) -> Response:
    batch, format_ = await _reader(visitor).summary(batch_id), visitor.read(_Export).format
    if batch.counts.keys() == {"EXPIRED"}:
        raise NotFound("Every result of this batch has expired", code="CONTENT_NOT_FOUND")
    items, suffix = batch_downloads.items_of(visitor, batch_id), str(format_)
    response: Response
    if format_ == "jsonl":
        response = results_reply(visitor, batch_id)
    elif format_ in ("xlsx", "csv"):
        every = [item async for item in items]
        table = await asyncio.to_thread(batch_downloads.table, every, format_ == "xlsx")
        response = Response(table, media_type="application/octet-stream")
    else:
        archive, suffix = batch_downloads.zipped(items, Format(format_)), f"{format_}.zip"
        response = StreamingResponse(archive, media_type="application/zip")
    response.headers["Content-Disposition"] = f'attachment; filename="batch-{batch_id}.{suffix}"'
    return response


@router.post("/console/batches/{batch_id}/cancel")
async def cancel(visitor: SignedIn, batch_id: UUID) -> Response:
    await _batches(visitor).cancel(batch_id)
    return see(f"/console/batches/{batch_id}")


@router.post("/console/batches/{batch_id}/retry")
async def retry(visitor: SignedIn, batch_id: UUID) -> Response:
    queued = await _batches(visitor).retry(batch_id)
    await visitor.parts.batches.wake()
    return see(f"/console/batches/{batch_id}", done="retried" if queued else "not_retried")
