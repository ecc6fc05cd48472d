"""Routes for audits, seals and proofs."""

from uuid import UUID

from fastapi import APIRouter
from pydantic import Field

from contract.base import Block
from deck.api.history import Days, Limit
from deck.api.openapi.described import described
from deck.notario.proofs import Proof
from deck.notario.verifying import Verification
from deck.sentinel import findings_table
from deck.sentinel.findings_table import Findings
from deck.sentinel.sentinel import Audits, Sealed
from deck.web.caller import Authenticated

router = APIRouter(prefix="/v1", tags=["Audits and seals"])


class VerifyRequest(Block):
    checkpoint: str | None = Field(default=None, max_length=2000)


@router.post("/audit")
@described(fails=[403, 429])
async def audit(caller: Authenticated) -> Audits:
    """For the owner, audit what is pending and verify the sealed log."""
    caller.require_owner()
    with caller.alfred.admitted():
        return await caller.parts.sentinel.audit()


@router.get("/findings")
async def list_findings(caller: Authenticated, days: Days = 7, limit: Limit = 100) -> Findings:
    """List the audits' latest findings."""
    return await findings_table.recent(caller.ledger.database, caller.user, days, limit)


@router.post("/seal")
@described(fails=[403, 409, 429])
async def seal(caller: Authenticated) -> Sealed:
    """For the owner, audit and seal what is pending."""
    caller.require_owner()
    with caller.alfred.admitted():
        return await caller.parts.sentinel.audit_and_seal()


@router.post("/verify")
@described(VerifyRequest, example={"checkpoint": None}, fails=[403, 409, 429])
async def verify(caller: Authenticated) -> Verification:
    """For the owner, check that no sealed row was changed, removed or added.

    `checkpoint` is one exported earlier, which the log must still hold.
    """
    caller.require_owner()
    asked = await caller.read_body(VerifyRequest)
    with caller.alfred.admitted():
        return await caller.parts.notario.verify(asked.checkpoint)


@router.get("/traces/{trace_id}/proof")
@described(fails=[404, 409])
async def get_proof(caller: Authenticated, trace_id: UUID) -> Proof:
    """Get a trace's sealed rows and their proof."""
    return await caller.parts.notario.prove(caller.user, trace_id)
