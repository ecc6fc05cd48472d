"""The proof of a trace, and checking one with nothing but the public key."""

import logging
from base64 import b64decode
from hashlib import sha256
from typing import Annotated, Any, Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ConfigDict, Field, StrictBool, StrictStr

from contract.base import Block
from contract.runtime.extras import Extra
from deck.notario import checkpoints, leaves, merkle
from deck.notario.checkpoints import BrokenSeal, Checkpoint

log = logging.getLogger(__name__)

ANCHORS_EXTRA = Extra("anchors", ("bitcoin", "opentimestamps"))

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", examples=["0" * 64])]
Salt = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$", examples=["0" * 32])]
Integer = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]


class Leaf(Block):
    model_config = ConfigDict(strict=True)

    index: Integer
    path: list[Hash]


class ProvenStep(Leaf):
    row: dict[str, StrictStr | StrictBool | Integer | None]
    personal_hash: Hash


class ProvenTombstone(Leaf):
    text: str


class ProvenRequest(Block):
    salt: Salt | None
    tombstone: ProvenTombstone | None
    steps: list[ProvenStep] = Field(min_length=1)


class Proof(Block):
    format: Literal["deck-proof-1"]
    trace_id: str
    checkpoint: str
    ots: str | None
    """The checkpoint's OpenTimestamps file, in base64."""
    requests: list[ProvenRequest] = Field(min_length=1)


def check(proof: Proof, key: Ed25519PublicKey) -> dict[str, Any]:
    checkpoint = checkpoints.read(proof.checkpoint, key, "The proof's checkpoint")
    problems = [
        {"problem": "changed", "trace_id": proof.trace_id, "step_id": step_id, "message": message}
        for request in proof.requests
        for step_id, message in _faults(request, proof.trace_id, checkpoint)
    ]
    indexes = [step.index for request in proof.requests for step in request.steps]
    if not problems and indexes != sorted(set(indexes)):
        raise BrokenSeal("The proof repeats or reorders its requests")
    if proof.ots is not None and not _stamps(proof.ots, checkpoint):
        raise BrokenSeal("The proof's timestamp is not that of its checkpoint")
    return {
        "ok": not problems,
        "trace_id": proof.trace_id,
        "tree_size": checkpoint.size,
        "signed_at": checkpoint.signed_at,
        "steps": len(indexes),
        "erased_steps": sum(len(each.steps) for each in proof.requests if each.salt is None),
        "problem_count": len(problems),
        "problems": problems,
    }


def _stamps(ots: str, checkpoint: Checkpoint) -> bool:
    ANCHORS_EXTRA.require(log.info)
    from deck.notario.timestamps import digest_of

    try:
        return digest_of(b64decode(ots, validate=True)) == sha256(checkpoint.note.encode()).digest()
    except ValueError:
        return False


def _faults(request: ProvenRequest, trace_id: str, signed: Checkpoint) -> list[tuple[object, str]]:
    def is_sealed(leaf: Leaf, hashed: bytes) -> bool:
        path = [bytes.fromhex(each) for each in leaf.path]
        return merkle.proves_inclusion(hashed, leaf.index, signed.size, path, signed.root)

    def fault(place: int, step: ProvenStep) -> str | None:
        row, personal, tombstone = step.row, bytes.fromhex(step.personal_hash), request.tombstone
        if row.keys() != set(leaves.COLUMNS):
            return "A step does not have the sealed columns"
        if row["trace_id"] != trace_id or step.index != request.steps[0].index + place:
            return "A step is out of its place"
        if not is_sealed(step, leaves.step_hash(row, place, len(request.steps), personal)):
            return "A step is not as it was sealed, or its request has gained or lost one"
        if tombstone:
            in_log = is_sealed(tombstone, merkle.leaf_hash(tombstone.text.encode()))
            erased = in_log and request.salt is None and leaves.is_erased(row, tombstone.text)
            return None if erased else "A step is not as its tombstone left it"
        if request.salt is None:
            return "A step has lost its salt, and has no tombstone"
        intact = leaves.personal_hash(row, bytes.fromhex(request.salt)) == personal
        return None if intact else "A step is not as it was sealed"

    return [
        (step.row.get("step_id"), message)
        for place, step in enumerate(request.steps)
        if (message := fault(place, step))
    ]
