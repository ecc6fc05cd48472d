"""A batch's results as a reply, with one line of JSON for each item."""

from uuid import UUID

from fastapi.responses import StreamingResponse

from deck.batches.results import results
from deck.web.caller import Caller, to_json


def results_reply(caller: Caller, batch_id: UUID) -> StreamingResponse:
    items = results(caller.ledger, caller.user.user_id, batch_id)
    lines = (to_json(item) + b"\n" async for item in items)
    return StreamingResponse(lines, media_type="application/x-ndjson")
