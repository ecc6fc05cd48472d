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
from deck.admin.export import check_export, export
from deck.api.openapi.described import described
from deck.notario.notario import Notario
from deck.notario.proofs import Proof
from deck.web.caller import Authenticated, Caller, json_reply

router = APIRouter(prefix="/v1")

Days = Annotated[int, Query(ge=1, le=36_500)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


class _Verifying(Block):
    checkpoint: str | None = Field(default=None, max_length=2000)


class _Erasing(Block):
    user: str = Field(max_length=254)
    rewrite_files: bool = True


def notario_of(caller: Caller) -> Notario:
    notario: Notario = caller.http.app.state.background.notario
    return notario


def _as_owner(caller: Caller) -> Notario:
    caller.require_owner()
    return notario_of(caller)


async def _body(caller: Caller) -> object:
    body = parse_json(await caller.body() or b"{}") or {}
    check_json(body)
    return body


@router.post("/audit")
@described(gives=shapes.Audits)
async def audit(caller: Authenticated) -> Response:
    notario = _as_owner(caller)
    with caller.alfred.admitted():
        return json_reply(await notario.audit())


@router.get("/findings")
@described(gives=shapes.Findings)
async def findings(caller: Authenticated, days: Days = 7, limit: Limit = 100) -> Response:
    scope = caller.user.reporting_scope
    rows = await caller.ledger.database.all(scope, "findings", days=days, limit=limit)
    totals = [row.pop("total") for row in rows]
    return json_reply({"findings": rows, "total": max(totals, default=0)})


@router.post("/seal")
@described(gives=shapes.Seal)
async def seal(caller: Authenticated) -> Response:
    notario = _as_owner(caller)
    with caller.alfred.admitted():
        return json_reply(await notario.seal())


@router.post("/verify")
@described(_Verifying, gives=shapes.Verification)
async def verify(caller: Authenticated) -> Response:
    notario = _as_owner(caller)
    asked = validate(_Verifying, await _body(caller))
    with caller.alfred.admitted():
        return json_reply(await notario.verify(asked.checkpoint))


@router.get("/traces/{trace_id}/proof")
@described(gives=Proof)
async def proof(caller: Authenticated, trace_id: UUID) -> Response:
    return json_reply(await notario_of(caller).prove(caller.user, trace_id))


@router.get("/external")
@described(gives={"calls": list[shapes.ExternalCall]})
async def what_left(caller: Authenticated, limit: Limit = 20) -> Response:
    calls = await caller.ledger.database.all(caller.user.reporting_scope, "what_left", limit=limit)
    return json_reply({"calls": calls})


@router.get("/export")
@described(gives=shapes.Export)
async def export_user(caller: Authenticated, user: str) -> Response:
    notario = _as_owner(caller)
    check_json(user, "user")
    user_id = await notario.user_named(user)
    await check_export(caller.ledger, user_id)

    async def parts() -> AsyncIterator[bytes]:
        async for part in export(caller.ledger, user_id):
            caller.alfred.touch()
            yield part

    return StreamingResponse(parts(), media_type="application/json")


@router.post("/erasures")
@described(_Erasing, gives=shapes.Erasure)
async def erase_user(caller: Authenticated) -> Response:
    notario = _as_owner(caller)
    asked = validate(_Erasing, await _body(caller))
    with caller.alfred.admitted():
        user_id = await notario.user_named(asked.user)
        return json_reply(await notario.erase(user_id, asked.rewrite_files))
