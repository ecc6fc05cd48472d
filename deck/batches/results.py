"""A batch's results, one item at a time."""

from collections.abc import AsyncIterator
from uuid import UUID

import orjson

from contract.errors import NotFound, PolicyRefusal, StorageFailed
from deck.alfred.handling import Handling
from deck.alfred.link import check_link
from ledger.batches import Batches
from ledger.db.database import Row
from ledger.ledger import Ledger
from ledger.store.cipher import Undecryptable

PAGE = 500


async def results(ledger: Ledger, user_id: UUID, batch_id: UUID) -> AsyncIterator[Row]:
    batches, offset = Batches(ledger, user_id), 0
    while items := await batches.items(batch_id, offset, PAGE):
        offset += len(items)
        for item in items:
            ref = (
                None
                if item["status"] == "EXPIRED" or item["error_code"] == "RESULT_LOST"
                else item["output_ref"]
            )
            yield item | await _data(ledger, user_id, ref)


async def _data(ledger: Ledger, user_id: UUID, ref: str | None) -> Row:
    if ref is None:
        return {"data": None}
    try:
        blob = await ledger.content.find(user_id, ref)
        check_link(Handling.model_validate(blob.handling or {}))
        return {"data": orjson.Fragment(await ledger.content.read(user_id, blob.ref))}
    except (NotFound, PolicyRefusal, StorageFailed, Undecryptable) as error:
        return {"data": None, "error_code": error.code, "error_message": error.message}
