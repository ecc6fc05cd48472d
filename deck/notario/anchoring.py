"""Anchoring checkpoints in Bitcoin. An anchor covers every leaf before its checkpoint."""

import asyncio

from ledger.db.database import Database, Row


async def anchor(database: Database, calendar_urls: list[str]) -> list[str]:
    """Follow up pending anchors, and submit the newest checkpoint. Returns and keeps failures."""
    failures = await _ask_calendars(database, calendar_urls) if calendar_urls else []
    async with database.transaction("all") as transaction:
        await transaction.run("set_anchor_failures", messages=failures)
    return failures


async def _ask_calendars(database: Database, calendar_urls: list[str]) -> list[str]:
    from deck.notario import timestamps

    async def save(checkpoint: Row, ots: bytes) -> bool:
        tx_ref = timestamps.tx_ref(ots)
        async with database.transaction("all") as transaction:
            await transaction.run("set_anchor", **checkpoint | {"ots": ots, "tx_ref": tx_ref})
        return tx_ref is not None

    calendars = timestamps.Calendars(calendar_urls)
    for pending in await database.all("all", "pending_anchors"):
        if await save(pending, await asyncio.to_thread(calendars.upgrade, pending["ots"])):
            break
    newest = await database.first("all", "newest_checkpoint")
    unanchored = newest and newest["ots"] is None
    if newest and unanchored and (ots := await asyncio.to_thread(calendars.stamp, newest["note"])):
        await save(newest, ots)
    return [f"The calendar {url} failed ({why})" for url, why in calendars.failures.items()]
