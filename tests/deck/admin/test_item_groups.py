"""Which of a batch's items a job is given at once."""

from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest

from contract.request import Batch
from ledger.batches import Batches, NewItem


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (False, [[0], [1], [2], [3], [4]]),
        (True, [[1], [2], [3], [0, *range(4, 11)], list(range(11, 19))]),
    ],
)
async def test_only_small_items_of_quick_modules_start_in_groups(ledger, groups, expected):
    small = NewItem("hola", uuid4(), "EMBEDDINGS", None, None, timedelta(days=1))
    owner, batch_id = ledger.users.owner.user_id, uuid4()

    async def upload():
        yield b"a document"

    stored = await ledger.content.upload(owner, upload())
    others = [{"module_name": "ASR_ENGINE"}, {"request": "x" * 5000}, {"input_ref": stored.ref}]
    items = [replace(small, trace_id=uuid4(), **each) for each in ({}, *others, *[{}] * 30)]
    batches = Batches(ledger, owner)
    await batches.add(batch_id, Batch(items_total=len(items)), "0" * 64, items)
    claimed = await batches.claim(batch_id, 5, groups)
    assert [[item.batch.item_index for item, _ in job] for job in claimed] == expected
