"""Batches."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from contract.boundary import parse_json
from contract.payload import sha256_of
from deck import shapes
from deck.api.openapi.described import described
from deck.batches.results import results
from deck.batches.submission import Submission, submit
from deck.batches.wording import why_not_retryable
from deck.web.caller import Admitted, Authenticated, Caller, json_reply, to_json
from ledger.batches import Batches

router = APIRouter(prefix="/v1/batches")

Position = Annotated[int, Query(ge=0, lt=2**31)]


def _batches(caller: Caller) -> Batches:
    return Batches(caller.ledger, caller.user.user_id)


@router.post("")
@described(Submission, gives=shapes.BatchStatus)
async def add(caller: Admitted) -> Response:
    body = await caller.body()
    batch_id = await submit(
        caller.ledger, caller.config, caller.user, parse_json(body), sha256_of(body)
    )
    await caller.http.app.state.background.wake_batches()
    return json_reply(await _batches(caller).status(batch_id))


@router.get("")
@described(gives={"batches": list[shapes.BatchSummary]})
async def recent(caller: Authenticated) -> Response:
    return json_reply({"batches": await _batches(caller).recent()})


@router.get("/{batch_id}")
@described(gives=shapes.BatchStatus)
async def status(
    caller: Authenticated, batch_id: UUID, offset: Position = 0, limit: Position = 2**31 - 1
) -> Response:
    return json_reply(await _batches(caller).status(batch_id, offset, limit))


@router.get("/{batch_id}/results")
@described()
async def export(caller: Authenticated, batch_id: UUID) -> Response:
    await _batches(caller).status(batch_id, limit=0)
    items = results(caller.ledger, caller.user.user_id, batch_id)
    lines = (to_json(item) + b"\n" async for item in items)
    return StreamingResponse(lines, media_type="application/x-ndjson")


@router.post("/{batch_id}/cancel")
@described(gives=shapes.BatchStatus)
async def cancel(caller: Authenticated, batch_id: UUID) -> Response:
    await _batches(caller).cancel(batch_id)
    return json_reply(await _batches(caller).status(batch_id))


@router.post("/{batch_id}/retry")
@described(gives=shapes.RetriedBatch)
async def retry(caller: Authenticated, batch_id: UUID) -> Response:
    before = await _batches(caller).status(batch_id, limit=0)
    retried = await _batches(caller).retry(batch_id)
    await caller.http.app.state.background.wake_batches()
    outcome = {"retried": retried, "warnings": []}
    if message := why_not_retryable(before):
        outcome["warnings"] = [{"code": "NOT_RETRIED", "message": message}]
    return json_reply(await _batches(caller).status(batch_id) | outcome)
