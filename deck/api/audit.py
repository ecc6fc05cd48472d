"""Audits, seals and proofs, and what the owner can do about a user's data."""

from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from contract.base import Block, OmittedIfNone, Record, validate
from contract.boundary import check_json, parse_json
from deck import shapes
from deck.admin.export import check_export, export
from deck.api.openapi.described import described
from deck.notario import damage
from deck.notario.notario import Notario
from deck.notario.proofs import Proof
from deck.web.caller import Authenticated, Caller, json_reply

router = APIRouter(prefix="/v1", tags=["Audits and seals"])

Days = Annotated[int, Query(ge=1, le=36_500)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


class VerifyRequest(Block):
    checkpoint: str | None = Field(default=None, max_length=2000)


class ErasureRequest(Block):
    user: str = Field(max_length=254)
    rewrite_files: bool = True


def _as_owner(caller: Caller) -> Notario:
    caller.require_owner()
    return caller.parts.notario


async def _body(caller: Caller) -> object:
    body = parse_json(await caller.body() or b"{}") or {}
    check_json(body)
    return body


class CallList(Record):
    calls: list[shapes.ExternalCall]
    warnings: OmittedIfNone[list[str]] = None


@router.post("/audit", response_model=shapes.Audits)
@described(fails=[403, 429])
async def audit(caller: Authenticated) -> Response:
    """For the owner, audit what is pending and verify the sealed log."""
    notario = _as_owner(caller)
    with caller.alfred.admitted():
        return json_reply(await notario.audit())


@router.get("/findings", response_model=shapes.Findings)
async def list_findings(caller: Authenticated, days: Days = 7, limit: Limit = 100) -> Response:
    """List the audits' latest findings."""
    scope = caller.user.reporting_scope
    rows = await caller.ledger.database.all(scope, "findings", days=days, limit=limit)
    totals = [row.pop("total") for row in rows]
    return json_reply({"findings": rows, "total": max(totals, default=0)})


@router.post("/seal", response_model=shapes.Seal)
@described(fails=[403, 409, 429])
async def seal(caller: Authenticated) -> Response:
    """For the owner, audit and seal what is pending."""
    notario = _as_owner(caller)
    with caller.alfred.admitted():
        return json_reply(await notario.seal())


@router.post("/verify", response_model=shapes.Verification)
@described(VerifyRequest, example={"checkpoint": None}, fails=[403, 409, 429])
async def verify(caller: Authenticated) -> Response:
    """For the owner, check that no sealed row was changed, removed or added.

    `checkpoint` is one exported earlier, which the log must still hold.
    """
    notario = _as_owner(caller)
    asked = validate(VerifyRequest, await _body(caller))
    with caller.alfred.admitted():
        return json_reply(await notario.verify(asked.checkpoint))


@router.get("/traces/{trace_id}/proof", response_model=Proof)
@described(fails=[404, 409])
async def get_proof(caller: Authenticated, trace_id: UUID) -> Response:
    """Get a trace's sealed rows and their proof."""
    return json_reply(await caller.parts.notario.prove(caller.user, trace_id))


@router.get("/external", response_model=CallList)
async def list_external_calls(caller: Authenticated, limit: Limit = 20) -> Response:
    """List what left the machine, and for which provider."""
    calls = await caller.ledger.database.all(caller.user.reporting_scope, "what_left", limit=limit)
    return json_reply(await damage.with_warnings(caller.ledger.database, {"calls": calls}))


@router.get("/export", response_model=shapes.Export)
@described(fails=[403, 404])
async def export_user(caller: Authenticated, user: str) -> Response:
    """For the owner, stream all that DECK holds about a user."""
    notario = _as_owner(caller)
    check_json(user, "user")
    user_id = await notario.user_named(user)
    await check_export(caller.ledger, user_id)

    async def parts() -> AsyncIterator[bytes]:
        async for part in export(caller.ledger, user_id):
            caller.alfred.touch()
            yield part

    return StreamingResponse(parts(), media_type="application/json")


@router.post("/erasures", response_model=shapes.Erasure)
@described(
    ErasureRequest,
    example={"user": "user@example.com", "rewrite_files": False},
    fails=[403, 404, 409, 429],
)
async def erase_user(caller: Authenticated) -> Response:
    """For the owner, destroy a user's content, memories, keys and personal details.

    It cannot be undone. Every seal still holds. Requests wait while `rewrite_files` rewrites the
    database's files.
    """
    notario = _as_owner(caller)
    asked = validate(ErasureRequest, await _body(caller))
    with caller.alfred.admitted():
        user_id = await notario.user_named(asked.user)
        return json_reply(await notario.erase(user_id, asked.rewrite_files))
