"""A batch's results, one item at a time."""

from collections.abc import AsyncIterator
from typing import Annotated, Any
from uuid import UUID

import orjson
from pydantic import WithJsonSchema

from contract.errors import NotFound, PolicyRefusal, StorageFailed
from deck.alfred.handling import Handling
from deck.alfred.link import check_link
from ledger.batches.status import RESULT_LOST, BatchItem, BatchReader
from ledger.ledger import Ledger
from ledger.store.cipher import Undecryptable

PAGE = 500


class ItemResult(BatchItem):
    # The stored JSON is passed on as an orjson.Fragment, without being parsed.
    data: Annotated[Any, WithJsonSchema({"type": ["object", "null"]})] = None


async def results(ledger: Ledger, user_id: UUID, batch_id: UUID) -> AsyncIterator[ItemResult]:
    reader, offset = BatchReader(ledger.database, user_id), 0
    while items := await reader.items(batch_id, offset, PAGE):
        offset += len(items)
        for item in items:
            yield await _with_data(ledger, user_id, item)


async def _with_data(ledger: Ledger, user_id: UUID, item: BatchItem) -> ItemResult:
    result = ItemResult(**dict(item))
    if item.output_ref and item.status != "EXPIRED" and item.error_code != RESULT_LOST:
        try:
            blob = await ledger.content.find(user_id, item.output_ref)
            check_link(Handling.of(blob))
            result.data = orjson.Fragment(await ledger.content.read(user_id, blob.ref))
        except (NotFound, PolicyRefusal, StorageFailed, Undecryptable) as error:
            result.error_code, result.error_message = error.code, error.message
    return result
