"""Making the proof of a trace."""

import asyncio
from base64 import b64encode
from uuid import UUID

from contract.errors import NotFound
from deck.notario import checkpoints, leaves, merkle, proofs
from deck.notario.checkpoints import BrokenSeal
from deck.notario.key_store import KeyStore
from deck.notario.log import Subtrees
from deck.notario.proofs import Proof, ProvenRequest, ProvenStep, ProvenTombstone
from ledger.db.database import Database, Row
from ledger.log import history
from ledger.log.paging import steps_by_run
from ledger.users import User

_BROKEN = "The trace is not as it was sealed. Run: deck verify"


async def prove(database: Database, key_store: KeyStore, user: User, trace_id: UUID) -> Proof:
    user_id = await history.trace_user(database, user, trace_id)
    async with database.transaction("all", limit_s=120) as transaction:
        seals = await transaction.all("seals_of_trace", trace_id=trace_id, user_id=user_id)
        if not seals:
            raise NotFound(
                "The trace has no seal. FULL requests get one within five minutes of their end, "
                "or from `deck seal`. LITE requests get none.",
                code="NOT_SEALED",
            )
        last = max(seal["tombstone_leaf"] or seal["first_leaf"] for seal in seals)
        signed = await transaction.first("first_anchor", size=last + 1)
        if not (signed := signed or await transaction.first("newest_checkpoint")):
            raise BrokenSeal(_BROKEN)
        size = checkpoints.read(signed["note"], key_store.public_key).size
        steps, subtrees = (
            await steps_by_run(transaction, "sealed_forms", seals),
            Subtrees(transaction),
        )
        requests = [await _request(seal, steps[seal["run_id"]], subtrees, size) for seal in seals]
    proof = Proof(
        format="deck-proof-1",
        trace_id=str(trace_id),
        checkpoint=signed["note"],
        ots=signed["ots"] and b64encode(signed["ots"]).decode(),
        requests=requests,
    )
    if not (await asyncio.to_thread(proofs.check, proof, key_store.public_key))["ok"]:
        raise BrokenSeal(_BROKEN)
    return proof


async def _request(seal: Row, rows: list[Row], subtrees: Subtrees, size: int) -> ProvenRequest:
    async def path(index: int) -> list[str]:
        hashes = await subtrees.path(merkle.inclusion_spans(index, size))
        return [hashed.hex().zfill(64) for hashed in hashes]

    personal = merkle.split(seal["personal_hashes"] or b"")
    if not len(rows) == len(personal) == seal["steps"]:
        raise BrokenSeal(_BROKEN)
    steps = [
        ProvenStep(
            index=index,
            path=await path(index),
            row={name: row[name] for name in leaves.COLUMNS},
            personal_hash=hashed.hex(),
        )
        for index, (row, hashed) in enumerate(zip(rows, personal, strict=True), seal["first_leaf"])
    ]
    tombstone = None
    if text := seal["erased_by"]:
        index = seal["tombstone_leaf"]
        tombstone = ProvenTombstone(index=index, path=await path(index), text=text)
    return ProvenRequest(salt=seal["salt"] and seal["salt"].hex(), tombstone=tombstone, steps=steps)
