"""Erasing a user. Each stage may be repeated, so any DECK can finish what another began."""

import asyncio
import contextlib
import time
from datetime import UTC, datetime
from uuid import UUID, uuid4

import psycopg

from contract.errors import LedgerUnavailable
from deck.notario import leaves, merkle
from deck.notario.key_store import KeyStore
from deck.notario.log import Appender, appending
from deck.notario.sealing import seal
from deck.sentinel import light
from ledger.db.database import Row
from ledger.db.rewrite import rewrite_files
from ledger.ledger import Ledger
from ledger.log.leases import RENEW_EVERY_S
from ledger.log.paging import LONG_LIMIT_S
from ledger.store import data_keys

TRIES = 5
WIND_DOWN_S = 5 * RENEW_EVERY_S


async def erase(ledger: Ledger, key_store: KeyStore, user_id: UUID, rewrite: bool) -> Row:
    # A log that can take no tombstone refuses here, before anything is touched.
    async with appending(ledger.database, key_store) as log:
        erasure = await log.transaction.one("begin_erasure", user_id=user_id, rewrite_files=rewrite)
    await _finish(ledger, key_store, erasure)
    return {"erased": user_id, "stand_in": erasure["stand_in"], "files_rewritten": rewrite}


async def finish_interrupted(ledger: Ledger, key_store: KeyStore) -> None:
    for erasure in await ledger.database.all("all", "erasures"):
        await _finish(ledger, key_store, erasure)
    await _erase_queued_traces(ledger, key_store)


async def _erase_queued_traces(ledger: Ledger, key_store: KeyStore) -> None:
    """Those whose rows hold the plain hash of a memory. Their user stays."""
    while await ledger.database.first("all", "traces_to_erase"):
        async with appending(ledger.database, key_store) as log:
            if traces := await log.transaction.first("traces_to_erase"):
                terms = {"stand_in": (stand_in := uuid4()), "impersonal": list(leaves.IMPERSONAL)}
                await log.transaction.run("lock_tallies")
                await log.transaction.run("erase_traces", **traces, **terms)
                await _bury_seals(log, stand_in)


async def _finish(ledger: Ledger, key_store: KeyStore, erasure: Row) -> None:
    if erasure["of_user"]:
        await _remove(ledger, key_store, erasure["of_user"], erasure["stand_in"])
    # Any DECK may have their key in memory, and drops it within this time.
    keys_gone_at = time.monotonic() + data_keys.CACHE_S
    if erasure["rewrite_files"]:
        await rewrite_files(ledger.database.url)
    await asyncio.sleep(keys_gone_at - time.monotonic())
    async with ledger.database.transaction("all") as transaction:
        await transaction.run("end_erasure", **erasure)


async def _remove(ledger: Ledger, key_store: KeyStore, user_id: UUID, stand_in: UUID) -> None:
    database = ledger.database
    for _ in range(TRIES):
        # A write of theirs that was already under way may get in between, and so cost a try.
        with contextlib.suppress(psycopg.IntegrityError, LedgerUnavailable):
            await _stop_their_work(ledger, user_id)
            # The rules need the columns that are about to go, and so does the seal.
            await light.audit(ledger)
            await seal(database, key_store)
            async with database.transaction(user_id, LONG_LIMIT_S) as transaction:
                await transaction.run("expire_blobs_of", user_id=user_id)
            await ledger.content.remove_expired()
            async with appending(database, key_store) as log:
                if await _replace_with_stand_in(log, user_id, stand_in):
                    return
        await asyncio.sleep(1)
    raise LedgerUnavailable(
        "The user's token is revoked, but some work or content of theirs could not be removed "
        "yet. DECK will try again within five minutes."
    )


async def _stop_their_work(ledger: Ledger, user_id: UUID) -> None:
    """Each DECK cancels their requests as it renews its leases. What is left is closed here."""
    async with ledger.database.transaction(user_id, LONG_LIMIT_S) as transaction:
        await transaction.run("cut_off", user_id=user_id)
    give_up = time.monotonic() + WIND_DOWN_S
    while True:
        async with ledger.database.transaction(user_id) as transaction:
            runs = await transaction.all("runs_of", user_id=user_id)
            if not runs or time.monotonic() > give_up:
                for run in runs:
                    await ledger.leases.interrupt(transaction, **run)
                return
        await asyncio.sleep(0.2)


async def _replace_with_stand_in(log: Appender, user_id: UUID, stand_in: UUID) -> bool:
    """The rows, the key and the tombstones go in one transaction. False if it is too soon."""
    transaction = log.transaction
    if not await transaction.first("lock_user", user_id=user_id):
        return True
    if (await transaction.one("unsettled", user_id=user_id))["unsettled"]:
        return False
    # A count that is under way would add rows of theirs afterwards.
    await transaction.run("lock_tallies")
    await transaction.run(
        "erase_user", user_id=user_id, stand_in=stand_in, impersonal=list(leaves.IMPERSONAL)
    )
    _add_tombstone(log, stand_in, None)
    await _bury_seals(log, stand_in)
    return True


def _add_tombstone(log: Appender, stand_in: UUID, run_id: str | None) -> None:
    text = leaves.tombstone(str(stand_in), run_id, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    log.add(stand_in, [merkle.leaf_hash(text.encode())], tombstone=text)


async def _bury_seals(log: Appender, stand_in: UUID) -> None:
    transaction, after = log.transaction, -1
    while seals := await transaction.all("seals_to_bury", user_id=stand_in, after=after):
        firsts = [each["first_leaf"] for each in seals]
        await transaction.run("bury_seals", leaves=firsts, first_tombstone=log.tree.size)
        for each in seals:
            _add_tombstone(log, stand_in, each["run_id"])
        await log.flush()
        after = firsts[-1]
