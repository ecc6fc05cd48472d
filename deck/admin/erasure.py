"""Erasing a user. Each stage may be repeated, so any DECK can finish what another began."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID, uuid4

import psycopg

from contract.base import Record
from contract.errors import BadInput, LedgerUnavailable
from deck.home import Home
from deck.notario import leaves, merkle, seals_table
from deck.notario.key_store import KeyStore
from deck.notario.log import Appender, appending
from deck.notario.sealing import seal
from deck.sentinel import light
from ledger.db.rewrite import rewrite_files
from ledger.ledger import Ledger
from ledger.log import tallies
from ledger.log.leases import RENEW_EVERY_S
from ledger.log.paging import LONG_LIMIT_S
from ledger.store import data_keys

TRIES = 5
WIND_DOWN_S = 5 * RENEW_EVERY_S


class Erasure(Record):
    erased: UUID
    stand_in: UUID
    files_rewritten: bool


@dataclass(frozen=True)
class _InProgress:
    """A row of `erasures`."""

    stand_in: UUID
    of_user: UUID | None
    """None once only the database's files are left to rewrite."""
    rewrite_files: bool


async def erase(ledger: Ledger, home: Home, user_id: UUID, rewrite: bool) -> Erasure:
    if user_id == ledger.users.owner.user_id:
        raise BadInput("The owner cannot be erased. To be rid of everything, delete DECK_HOME.")
    key_store = KeyStore(home)
    # If the log is damaged and would refuse the tombstones, this raises before anything is deleted.
    async with appending(ledger.database, key_store) as log:
        row = await log.transaction.one("begin_erasure", user_id=user_id, rewrite_files=rewrite)
    await _finish(ledger, key_store, erasure := _InProgress(**row))
    return Erasure(erased=user_id, stand_in=erasure.stand_in, files_rewritten=rewrite)


async def finish_interrupted(ledger: Ledger, home: Home) -> None:
    key_store = KeyStore(home)
    for erasure in await ledger.database.rows("all", _InProgress, "erasures"):
        await _finish(ledger, key_store, erasure)
    await _erase_queued_traces(ledger, key_store)


async def _erase_queued_traces(ledger: Ledger, key_store: KeyStore) -> None:
    """Erase traces that hold a forgotten file's name or a memory's plain hash. The user stays."""
    while await ledger.database.first("all", "traces_to_erase"):
        async with appending(ledger.database, key_store) as log:
            if traces := await log.transaction.first("traces_to_erase"):
                terms = {"stand_in": (stand_in := uuid4()), "impersonal": list(leaves.IMPERSONAL)}
                await tallies.lock(log.transaction)
                await log.transaction.run("erase_traces", **traces, **terms)
                await _add_request_tombstones(log, stand_in)


async def _finish(ledger: Ledger, key_store: KeyStore, erasure: _InProgress) -> None:
    if erasure.of_user:
        await _remove(ledger, key_store, erasure.of_user, erasure.stand_in)
    # Another DECK may have cached the user's key, so wait until every cache has expired.
    keys_gone_at = time.monotonic() + data_keys.CACHE_S
    if erasure.rewrite_files:
        await rewrite_files(ledger.database.url)
    await asyncio.sleep(keys_gone_at - time.monotonic())
    async with ledger.database.transaction("all") as transaction:
        await transaction.run("end_erasure", stand_in=erasure.stand_in)


async def _remove(ledger: Ledger, key_store: KeyStore, user_id: UUID, stand_in: UUID) -> None:
    database = ledger.database
    for _ in range(TRIES):
        # A write that the user began earlier may still land and make this try fail.
        with contextlib.suppress(psycopg.IntegrityError, LedgerUnavailable):
            await _stop_their_work(ledger, user_id)
            # Audit and seal first, since both need the columns that erasure blanks.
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
    """All in one transaction. False if the user still has work, files or unsealed requests."""
    transaction = log.transaction
    if not await transaction.first("lock_user", user_id=user_id):
        return True
    if (await transaction.one("unsettled", user_id=user_id))["unsettled"]:
        return False
    # Without this lock, a count in progress could add tallies for the user after the erasure.
    await tallies.lock(transaction)
    await transaction.run(
        "erase_user", user_id=user_id, stand_in=stand_in, impersonal=list(leaves.IMPERSONAL)
    )
    _add_tombstone(log, stand_in, None)
    await _add_request_tombstones(log, stand_in)
    return True


def _add_tombstone(log: Appender, stand_in: UUID, run_id: str | None) -> None:
    text = leaves.tombstone(str(stand_in), run_id, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    log.add(stand_in, [merkle.leaf_hash(text.encode())], tombstone=text)


async def _add_request_tombstones(log: Appender, stand_in: UUID) -> None:
    transaction, after = log.transaction, -1
    while run_ids := await seals_table.of_stand_in(transaction, stand_in, after):
        await seals_table.link_tombstones(transaction, list(run_ids), log.tree.size)
        for run_id in run_ids.values():
            _add_tombstone(log, stand_in, run_id)
        await log.flush()
        after = max(run_ids)
