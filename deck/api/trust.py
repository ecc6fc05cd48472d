"""Audits, seals and proofs, and what the owner can do about a user's data."""

from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from contract.base import Block, validate
from contract.boundary import check_json, parse_json
from deck import shapes
from deck.api.door import Door, Entered, json_reply
from deck.api.openapi.described import described
from deck.notario.export import check_export, export
from deck.notario.notario import Notario
from deck.notario.proofs import Proof

router = APIRouter(prefix="/v1")

Days = Annotated[int, Query(ge=1, le=36_500)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


class _Verifying(Block):
    checkpoint: str | None = Field(default=None, max_length=2000)


class _Erasing(Block):
    user: str = Field(max_length=254)
    rewrite_files: bool = True


def notario_of(door: Door) -> Notario:
    notario: Notario = door.http.app.state.background.notario
    return notario


def _as_owner(door: Door) -> Notario:
    door.require_owner()
    return notario_of(door)


async def _body(door: Door) -> object:
    body = parse_json(await door.body() or b"{}") or {}
    check_json(body)
    return body


@router.post("/audit")
@described(gives=shapes.Audits)
async def audit(door: Entered) -> Response:
    notario = _as_owner(door)
    with door.alfred.admitted():
        return json_reply(await notario.audit())


@router.get("/findings")
@described(gives=shapes.Findings)
async def findings(door: Entered, days: Days = 7, limit: Limit = 100) -> Response:
    scope = door.user.reporting_scope
    rows = await door.ledger.database.all(scope, "findings", days=days, limit=limit)
    totals = [row.pop("total") for row in rows]
    return json_reply({"findings": rows, "total": max(totals, default=0)})


@router.post("/seal")
@described(gives=shapes.Seal)
async def seal(door: Entered) -> Response:
    notario = _as_owner(door)
    with door.alfred.admitted():
        return json_reply(await notario.seal())


@router.post("/verify")
@described(_Verifying, gives=shapes.Verification)
async def verify(door: Entered) -> Response:
    notario = _as_owner(door)
    asked = validate(_Verifying, await _body(door))
    with door.alfred.admitted():
        return json_reply(await notario.verify(asked.checkpoint))


@router.get("/traces/{trace_id}/proof")
@described(gives=Proof)
async def proof(door: Entered, trace_id: UUID) -> Response:
    return json_reply(await notario_of(door).prove(door.user, trace_id))


@router.get("/external")
@described(gives={"calls": list[shapes.ExternalCall]})
async def what_left(door: Entered, limit: Limit = 20) -> Response:
    calls = await door.ledger.database.all(door.user.reporting_scope, "what_left", limit=limit)
    return json_reply({"calls": calls})


@router.get("/export")
@described(gives=shapes.Export)
async def export_user(door: Entered, user: str) -> Response:
    notario = _as_owner(door)
    check_json(user, "user")
    user_id = await notario.user_named(user)
    await check_export(door.ledger, user_id)

    async def parts() -> AsyncIterator[bytes]:
        async for part in export(door.ledger, user_id):
            door.alfred.touch()
            yield part

    return StreamingResponse(parts(), media_type="application/json")


@router.post("/erasures")
@described(_Erasing, gives=shapes.Erasure)
async def erase_user(door: Entered) -> Response:
    notario = _as_owner(door)
    asked = validate(_Erasing, await _body(door))
    with door.alfred.admitted():
        user_id = await notario.user_named(asked.user)
        return json_reply(await notario.erase(user_id, asked.rewrite_files))
