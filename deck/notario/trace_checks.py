"""Checking requests against their seals as they are shown. A stored flag could be forged."""

import asyncio
from uuid import UUID

from contract.errors import DeckError
from deck.home import Home
from deck.notario import checkpoints, checkpoints_table, damage_table, merkle, seals_table
from deck.notario.checkpoints import Checkpoint
from deck.notario.damage_table import MISCOUNTED, NOT_AS_AUDITED, UNANNOUNCED, StepCount
from deck.notario.key_store import KeyStore
from deck.notario.log import Subtrees
from deck.notario.seals_table import Seal
from deck.notario.verifying import request_problems
from ledger.db.database import Database, Transaction
from ledger.log.paging import MOST_REQUESTS, use_one_snapshot

_UNPROVEN = "The request's seal does not lead to a signed checkpoint"


async def damage_to_trace(
    database: Database, home: Home, trace_id: UUID, user_id: UUID
) -> list[str]:
    async with database.transaction("all") as transaction:
        trace = await seals_table.runs_of_trace(transaction, trace_id, user_id)
    if not trace.run_ids:
        return [MISCOUNTED] if trace.step_count else []
    found = await damage_by_run(database, home, trace.run_ids)
    return list(dict.fromkeys(message for messages in found.values() for message in messages))


async def damage_by_run(
    database: Database, home: Home, run_ids: list[UUID]
) -> dict[UUID, list[str]]:
    """What is wrong with each request. One that has no seal can only have its steps counted."""
    found: dict[UUID, list[str]] = {}
    for at in range(0, len(run_ids), MOST_REQUESTS):
        page = run_ids[at : at + MOST_REQUESTS]
        async with database.transaction("all", limit_s=120) as transaction:
            # A seal or an erasure that lands between two of these reads would look like damage.
            await use_one_snapshot(transaction)
            seals = await seals_table.of_runs(transaction, page)
            broken = await _broken_seals(transaction, home, seals) if seals else {}
            for request in await damage_table.step_counts(transaction, page):
                run_id = request.run_id
                found[run_id] = broken.get(str(run_id)) or _miscounts(request)
    return found


def _miscounts(request: StepCount) -> list[str]:
    if not request.is_announced:
        return [UNANNOUNCED]
    if request.steps_audited not in (None, request.steps):
        return [NOT_AS_AUDITED]
    if request.lacks_seal:
        return ["The request's seal is gone"]
    return [] if request.trace_adds_up else [MISCOUNTED]


async def _broken_seals(
    transaction: Transaction, home: Home, seals: list[Seal]
) -> dict[str | None, list[str]]:
    newest = await checkpoints_table.newest(transaction)
    try:
        key_store = KeyStore(home)
        signed = checkpoints.read(newest.note if newest else "", key_store.public_key)
    except DeckError:
        return {seal.run_id: [_UNPROVEN] for seal in seals}
    steps = await seals_table.steps_by_run(transaction, seals)

    def messages(seal: Seal) -> list[str]:
        problems = request_problems(key_store, seal, steps[seal.run_id])
        return list(dict.fromkeys(each.message for each in problems))

    broken = await asyncio.to_thread(lambda: {seal.run_id: messages(seal) for seal in seals})
    subtrees = Subtrees(transaction)
    for seal in seals:
        if not (broken[seal.run_id] or await _is_in_log(seal, subtrees, signed)):
            broken[seal.run_id] = [_UNPROVEN]
    return broken


async def _is_in_log(seal: Seal, subtrees: Subtrees, signed: Checkpoint) -> bool:
    """Proves the first and last leaves. The keyed tags have already vouched for the others."""
    first, hashes = seal.first_leaf, merkle.split(seal.hashes)
    leaves = {first: hashes[0], first + len(hashes) - 1: hashes[-1]}
    if seal.erased_by and seal.tombstone_leaf is not None:
        leaves[seal.tombstone_leaf] = merkle.leaf_hash(seal.erased_by.encode())
    for index, hashed in leaves.items():
        path = await subtrees.path(merkle.inclusion_spans(index, signed.size))
        if not merkle.proves_inclusion(hashed, index, signed.size, path, signed.root):
            return False
    return True
