"""Checking the requests that are about to be shown, so that no badge rests on a stored flag."""

import asyncio
from uuid import UUID

from contract.errors import DeckError
from deck.home import Home
from deck.notario import checkpoints, merkle
from deck.notario.checkpoints import Checkpoint
from deck.notario.key_store import KeyStore
from deck.notario.log import Subtrees
from deck.notario.verifying import MISCOUNTED, NOT_AS_AUDITED, UNANNOUNCED, request_problems
from ledger.db.database import Database, Row, Transaction
from ledger.log.paging import MOST_REQUESTS, steps_by_run

_UNPROVEN = "The request's seal does not lead to a signed checkpoint"


async def damage_to_trace(
    database: Database, home: Home, trace_id: UUID, user_id: UUID
) -> list[str]:
    (trace,) = await database.all("all", "runs_of_trace", trace_id=trace_id, user_id=user_id)
    if not trace["run_ids"]:
        return [MISCOUNTED] if trace["step_count"] else []
    found = await damage_by_run(database, home, trace["run_ids"])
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
            await transaction.run("read_one_snapshot")
            seals = await transaction.all("seals_of_runs", run_ids=page)
            broken = await _broken_seals(transaction, home, seals) if seals else {}
            for request in await transaction.all("step_counts", run_ids=page):
                run_id = request["run_id"]
                found[run_id] = broken.get(str(run_id)) or _miscounts(request)
    return found


def _miscounts(request: Row) -> list[str]:
    if not request["is_announced"]:
        return [UNANNOUNCED]
    if request["steps_audited"] not in (None, request["steps"]):
        return [NOT_AS_AUDITED]
    if request["lacks_seal"]:
        return ["The request's seal is gone"]
    return [] if request["trace_adds_up"] else [MISCOUNTED]


async def _broken_seals(
    transaction: Transaction, home: Home, seals: list[Row]
) -> dict[str, list[str]]:
    newest = await transaction.first("newest_checkpoint")
    try:
        key_store = KeyStore(home)
        signed = checkpoints.read(newest["note"] if newest else "", key_store.public_key)
    except DeckError:
        return {seal["run_id"]: [_UNPROVEN] for seal in seals}
    steps = await steps_by_run(transaction, "sealed_forms", seals)

    def messages(seal: Row) -> list[str]:
        problems = request_problems(key_store, seal, steps[seal["run_id"]])
        return list(dict.fromkeys(each.message for each in problems))

    broken = await asyncio.to_thread(lambda: {seal["run_id"]: messages(seal) for seal in seals})
    subtrees = Subtrees(transaction)
    for seal in seals:
        if not (broken[seal["run_id"]] or await _is_in_log(seal, subtrees, signed)):
            broken[seal["run_id"]] = [_UNPROVEN]
    return broken


async def _is_in_log(seal: Row, subtrees: Subtrees, signed: Checkpoint) -> bool:
    """The keyed tags already vouch for each leaf, so those between the ends need no path."""
    first, hashes = seal["first_leaf"], merkle.split(seal["hashes"])
    leaves = {first: hashes[0], first + len(hashes) - 1: hashes[-1]}
    if seal["erased_by"]:
        leaves[seal["tombstone_leaf"]] = merkle.leaf_hash(seal["erased_by"].encode())
    for index, hashed in leaves.items():
        path = await subtrees.path(merkle.inclusion_spans(index, signed.size))
        if not merkle.proves_inclusion(hashed, index, signed.size, path, signed.root):
            return False
    return True
