"""Anchoring checkpoints in Bitcoin. An anchor covers every leaf before its checkpoint."""

import asyncio
import logging

from contract.errors import SetupError
from deck.notario import checkpoints_table
from deck.notario.proofs import ANCHORS_EXTRA
from ledger.db.database import Database

log = logging.getLogger(__name__)


async def anchor(database: Database, calendar_urls: list[str]) -> list[str]:
    """Follow up pending anchors, and submit the newest checkpoint. Returns and keeps failures."""
    failures = await _ask_calendars(database, calendar_urls) if calendar_urls else []
    await checkpoints_table.set_anchor_failures(database, failures)
    return failures


async def _ask_calendars(database: Database, calendar_urls: list[str]) -> list[str]:
    try:
        await asyncio.to_thread(ANCHORS_EXTRA.require, log.info)
    except SetupError as error:
        log.warning("Nothing is anchored. %s", error.message)
        return [error.message]
    from deck.notario import timestamps

    async def save(tree_size: int, ots: bytes) -> bool:
        """Returns whether the timestamp has reached a block."""
        tx_ref = timestamps.tx_ref(ots)
        await checkpoints_table.set_anchor(database, tree_size, ots, tx_ref)
        return tx_ref is not None

    calendars = timestamps.Calendars(calendar_urls)
    for pending in await checkpoints_table.pending_anchors(database):
        upgraded = await asyncio.to_thread(calendars.upgrade, pending.ots or b"")
        if await save(pending.tree_size, upgraded):
            break
    async with database.transaction("all") as transaction:
        newest = await checkpoints_table.newest(transaction)
    unanchored = newest and newest.ots is None
    if newest and unanchored and (ots := await asyncio.to_thread(calendars.stamp, newest.note)):
        await save(newest.tree_size, ots)
    return [f"The calendar {url} failed ({why})" for url, why in calendars.failures.items()]
