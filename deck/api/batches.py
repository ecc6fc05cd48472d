"""Batches."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from contract.base import Record
from contract.boundary import parse_json
from contract.payload import sha256_of
from deck import shapes
from deck.api.openapi.described import REQUEST_EXAMPLE, described
from deck.batches.submission import Submission, submit
from deck.batches.wording import why_not_retryable
from deck.web.batch_results import results_reply
from deck.web.caller import Admitted, Authenticated, Caller, json_reply
from ledger.batches import Batches

router = APIRouter(prefix="/v1/batches", tags=["Batches"])

Position = Annotated[int, Query(ge=0, lt=2**31)]


def _batches(caller: Caller) -> Batches:
    return Batches(caller.ledger, caller.user.user_id)


class BatchList(Record):
    batches: list[shapes.BatchSummary]


@router.post("", response_model=shapes.BatchStatus)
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
    body = await caller.body()
    batch_id = await submit(
        caller.ledger, caller.config, caller.user, parse_json(body), sha256_of(body)
    )
    await caller.parts.batches.wake()
    return json_reply(await _batches(caller).status(batch_id))


@router.get("", response_model=BatchList)
async def list_batches(caller: Authenticated) -> Response:
    """List your latest batches."""
    return json_reply({"batches": await _batches(caller).recent()})


@router.get("/{batch_id}", response_model=shapes.BatchStatus)
@described(fails=[404])
async def get_batch(
    caller: Authenticated, batch_id: UUID, offset: Position = 0, limit: Position = 2**31 - 1
) -> Response:
    """Get a batch and its items."""
    return json_reply(await _batches(caller).status(batch_id, offset, limit))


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
    await _batches(caller).status(batch_id, limit=0)
    return results_reply(caller, batch_id)


@router.post("/{batch_id}/cancel", response_model=shapes.BatchStatus)
@described(fails=[404])
async def cancel_batch(caller: Authenticated, batch_id: UUID) -> Response:
    """Cancel the items that have not finished."""
    await _batches(caller).cancel(batch_id)
    return json_reply(await _batches(caller).status(batch_id))


@router.post("/{batch_id}/retry", response_model=shapes.RetriedBatch)
@described(fails=[404])
async def retry_batch(caller: Authenticated, batch_id: UUID) -> Response:
    """Queue again the items that failed, were cancelled or are partial."""
    before = await _batches(caller).status(batch_id, limit=0)
    retried = await _batches(caller).retry(batch_id)
    await caller.parts.batches.wake()
    outcome = {"retried": retried, "warnings": []}
    if message := why_not_retryable(before):
        outcome["warnings"] = [{"code": "NOT_RETRIED", "message": message}]
    return json_reply(await _batches(caller).status(batch_id) | outcome)
