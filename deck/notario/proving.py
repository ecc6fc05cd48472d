"""Making the proof of a trace."""

import asyncio
from base64 import b64encode
from uuid import UUID

from contract.errors import NotFound
from deck.notario import checkpoints, checkpoints_table, leaves, merkle, proofs, seals_table
from deck.notario.checkpoints import BrokenSeal
from deck.notario.key_store import KeyStore
from deck.notario.leaves import SealedStep
from deck.notario.log import Subtrees
from deck.notario.proofs import Proof, ProvenRequest, ProvenStep, ProvenTombstone
from deck.notario.seals_table import Seal
from ledger.db.database import Database
from ledger.log import history
from ledger.users import User

_BROKEN = "The trace is not as it was sealed. Run: deck verify"


async def prove(database: Database, key_store: KeyStore, user: User, trace_id: UUID) -> Proof:
    user_id = await history.trace_user(database, user, trace_id)
    async with database.transaction("all", limit_s=120) as transaction:
        trace = await seals_table.runs_of_trace(transaction, trace_id, user_id)
        seals = await seals_table.of_runs(transaction, trace.run_ids)
        if not seals:
            raise NotFound(
                "The trace has no seal. FULL requests get one within five minutes of their end, "
                "or from `deck seal`. LITE requests get none.",
                code="NOT_SEALED",
            )
        last = max(seal.tombstone_leaf or seal.first_leaf for seal in seals)
        signed = await checkpoints_table.first_anchored(transaction, last + 1)
        if not (signed := signed or await checkpoints_table.newest(transaction)):
            raise BrokenSeal(_BROKEN)
        size = checkpoints.read(signed.note, key_store.public_key).size
        steps, subtrees = await seals_table.steps_by_run(transaction, seals), Subtrees(transaction)
        requests = [await _request(seal, steps[seal.run_id], subtrees, size) for seal in seals]
    proof = Proof(
        format="deck-proof-1",
        trace_id=str(trace_id),
        checkpoint=signed.note,
        ots=b64encode(signed.ots).decode() if signed.ots else None,
        requests=requests,
    )
    if not (await asyncio.to_thread(proofs.check, proof, key_store.public_key))["ok"]:
        raise BrokenSeal(_BROKEN)
    return proof


async def _request(
    seal: Seal, rows: list[SealedStep], subtrees: Subtrees, size: int
) -> ProvenRequest:
    async def path(index: int) -> list[str]:
        hashes = await subtrees.path(merkle.inclusion_spans(index, size))
        return [hashed.hex().zfill(64) for hashed in hashes]

    personal = merkle.split(seal.personal_hashes or b"")
    if not len(rows) == len(personal) == seal.steps:
        raise BrokenSeal(_BROKEN)
    steps = [
        ProvenStep(
            index=index,
            path=await path(index),
            row={name: row[name] for name in leaves.COLUMNS},
            personal_hash=hashed.hex(),
        )
        for index, (row, hashed) in enumerate(zip(rows, personal, strict=True), seal.first_leaf)
    ]
    tombstone = None
    if seal.erased_by and (index := seal.tombstone_leaf) is not None:
        tombstone = ProvenTombstone(index=index, path=await path(index), text=seal.erased_by)
    return ProvenRequest(
        salt=seal.salt.hex() if seal.salt else None, tombstone=tombstone, steps=steps
    )
