"""Batches."""

import asyncio
from typing import Annotated
from uuid import UUID

import orjson
from fastapi import APIRouter, Query, Response

from contract.base import Notice, Record
from contract.payload import sha256_of
from deck.api.openapi.described import REQUEST_EXAMPLE, described
from deck.batches.submission import Submission, parse_batch, submit
from deck.batches.wording import why_not_retryable
from deck.web.batch_results import results_reply
from deck.web.caller import Admitted, Authenticated, Caller, json_reply
from ledger.batches import Batches
from ledger.batches.status import BatchReader, BatchStatus, BatchSummary

router = APIRouter(prefix="/v1/batches", tags=["Batches"])

Position = Annotated[int, Query(ge=0, lt=2**31)]
ALL = 2**31 - 1
_PAGE = 2000


def _batches(caller: Caller) -> Batches:
    return Batches(caller.ledger, caller.user.user_id)


def _reader(caller: Caller) -> BatchReader:
    return BatchReader(caller.ledger.database, caller.user.user_id)


async def _status_reply(
    caller: Caller, batch_id: UUID, offset: int = 0, limit: int = ALL, **more: object
) -> Response:
    """Items become JSON a page at a time, since as objects they take ten times the room."""
    reader, items = _reader(caller), list[orjson.Fragment]()
    # Read before the items, so that a finished batch never lists an unfinished one.
    summary = await reader.summary(batch_id)
    end = min(offset + limit, summary.items_total)
    for first in range(offset, end, _PAGE):
        page = await reader.items(batch_id, first, min(_PAGE, end - first))
        items += (orjson.Fragment(each.model_dump_json()) for each in page)
    return json_reply(summary.model_dump(mode="json") | {"items": items} | more)


class BatchList(Record):
    batches: list[BatchSummary]


class RetriedBatch(BatchStatus):
    retried: int
    warnings: list[Notice]


@router.post("", response_model=BatchStatus)
@described(
    Submission,
    example={"requests": [REQUEST_EXAMPLE], "batch_priority": "LOW"},
    body={"properties": {"requests": {"items": {"$ref": "#/components/schemas/Request"}}}},
    fails=[429],
)
async def submit_batch(caller: Admitted) -> Response:
    """Queue many requests.

    A faulty item fails alone. A term that is left out comes from the first request's `batch` block.
    """
    batch_id = await submit(caller.ledger, caller.config, caller.user, *await _submitted(caller))
    await caller.parts.batches.wake()
    return await _status_reply(caller, batch_id)


async def _submitted(caller: Caller) -> tuple[object, str]:
    """The body, parsed, and its hash. Its bytes are freed on return."""
    body = await caller.body()
    return await asyncio.to_thread(lambda: (parse_batch(body), sha256_of(body)))


@router.get("")
async def list_batches(caller: Authenticated) -> BatchList:
    """List your latest batches."""
    return BatchList(batches=await _reader(caller).recent())


@router.get("/{batch_id}", response_model=BatchStatus)
@described(fails=[404])
async def get_batch(
    caller: Authenticated, batch_id: UUID, offset: Position = 0, limit: Position = ALL
) -> Response:
    """Get a batch and its items."""
    return await _status_reply(caller, batch_id, offset, limit)


@router.get("/{batch_id}/results")
@described(
    content={
        "application/x-ndjson": {
            "schema": {
                "type": "string",
                "contentMediaType": "application/json",
                "contentSchema": {"$ref": "#/components/schemas/ItemResult"},
            },
            "example": '{"item_index": 0, "status": "PENDING", ...}\n',
        }
    },
    fails=[404],
)
async def export_batch(caller: Authenticated, batch_id: UUID) -> Response:
    """Stream a batch's results.

    One line of JSON for each item.
    """
    await _reader(caller).summary(batch_id)
    return results_reply(caller, batch_id)


@router.post("/{batch_id}/cancel", response_model=BatchStatus)
@described(fails=[404])
async def cancel_batch(caller: Authenticated, batch_id: UUID) -> Response:
    """Cancel the items that have not finished."""
    await _batches(caller).cancel(batch_id)
    return await _status_reply(caller, batch_id)


@router.post("/{batch_id}/retry", response_model=RetriedBatch)
@described(fails=[404])
async def retry_batch(caller: Authenticated, batch_id: UUID) -> Response:
    """Queue again the items that failed, were cancelled or are partial."""
    before = await _reader(caller).summary(batch_id)
    retried = await _batches(caller).retry(batch_id)
    await caller.parts.batches.wake()
    message = why_not_retryable(dict(before))
    warnings = [Notice(code="NOT_RETRIED", message=message)] if message else []
    return await _status_reply(caller, batch_id, retried=retried, warnings=warnings)
