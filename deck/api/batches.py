"""Batches."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from contract.base import Notice, Record
from contract.boundary import parse_json
from contract.payload import sha256_of
from deck.api.openapi.described import REQUEST_EXAMPLE, described
from deck.batches.submission import Submission, submit
from deck.batches.wording import why_not_retryable
from deck.web.batch_results import results_reply
from deck.web.caller import Admitted, Authenticated, Caller
from ledger.batches import Batches
from ledger.batches.status import BatchReader, BatchStatus, BatchSummary

router = APIRouter(prefix="/v1/batches", tags=["Batches"])

Position = Annotated[int, Query(ge=0, lt=2**31)]


def _batches(caller: Caller) -> Batches:
    return Batches(caller.ledger, caller.user.user_id)


def _reader(caller: Caller) -> BatchReader:
    return BatchReader(caller.ledger.database, caller.user.user_id)


class BatchList(Record):
    batches: list[BatchSummary]


class RetriedBatch(BatchStatus):
    retried: int
    warnings: list[Notice]


@router.post("")
@described(
    Submission,
    example={"requests": [REQUEST_EXAMPLE], "batch_priority": "LOW"},
    body={"properties": {"requests": {"items": {"$ref": "#/components/schemas/Request"}}}},
    fails=[429],
)
async def submit_batch(caller: Admitted) -> BatchStatus:
    """Queue many requests.

    A faulty item fails alone. A term that is left out comes from the first request's `batch` block.
    """
    body = await caller.body()
    batch_id = await submit(
        caller.ledger, caller.config, caller.user, parse_json(body), sha256_of(body)
    )
    await caller.parts.batches.wake()
    return await _reader(caller).status(batch_id)


@router.get("")
async def list_batches(caller: Authenticated) -> BatchList:
    """List your latest batches."""
    return BatchList(batches=await _reader(caller).recent())


@router.get("/{batch_id}")
@described(fails=[404])
async def get_batch(
    caller: Authenticated, batch_id: UUID, offset: Position = 0, limit: Position = 2**31 - 1
) -> BatchStatus:
    """Get a batch and its items."""
    return await _reader(caller).status(batch_id, offset, limit)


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


@router.post("/{batch_id}/cancel")
@described(fails=[404])
async def cancel_batch(caller: Authenticated, batch_id: UUID) -> BatchStatus:
    """Cancel the items that have not finished."""
    await _batches(caller).cancel(batch_id)
    return await _reader(caller).status(batch_id)


@router.post("/{batch_id}/retry")
@described(fails=[404])
async def retry_batch(caller: Authenticated, batch_id: UUID) -> RetriedBatch:
    """Queue again the items that failed, were cancelled or are partial."""
    before = await _reader(caller).summary(batch_id)
    retried = await _batches(caller).retry(batch_id)
    await caller.parts.batches.wake()
    message = why_not_retryable(dict(before))
    warnings = [Notice(code="NOT_RETRIED", message=message)] if message else []
    status = await _reader(caller).status(batch_id)
    return RetriedBatch(**dict(status), retried=retried, warnings=warnings)
