"""Sealing audited requests."""

import asyncio
import os
from uuid import UUID

from deck.notario import leaves, seals_table
from deck.notario.key_store import KeyStore
from deck.notario.leaves import SealedStep
from deck.notario.log import Appender, appending
from deck.notario.seals_table import Unsealed
from ledger.db.database import Database


async def seal(database: Database, key_store: KeyStore) -> int:
    """Returns the number of steps sealed."""
    sealed = after = 0
    while True:
        async with appending(database, key_store) as log:
            page = await seals_table.unsealed(log.transaction, after)
            if not page:
                return sealed
            # A step that joined a request after its seal must never get one of its own.
            fresh = [request for request in page if not request.is_sealed]
            steps = await seals_table.steps_by_run(log.transaction, fresh)
            sealed += await asyncio.to_thread(_add, log, fresh, steps)
            await seals_table.mark_sealed(log.transaction, page)
        after = page[-1].position


def _add(
    log: Appender, requests: list[Unsealed], steps_of: dict[str | None, list[SealedStep]]
) -> int:
    before = log.tree.size
    for request in requests:
        if not (steps := steps_of.pop(request.run_id, None)):
            continue
        salt = os.urandom(leaves.SALT_BYTES)
        personal = [leaves.personal_hash(step, salt) for step in steps]
        log.add(
            request.user_id,
            [leaves.step_hash(step, at, len(steps), personal[at]) for at, step in enumerate(steps)],
            run_id=UUID(request.run_id),
            trace_id=request.trace_id,
            step_ids=bytes.fromhex("".join(step["step_id"] for step in steps).replace("-", "")),
            personal_hashes=b"".join(personal),
            salt=salt,
        )
    return log.tree.size - before
