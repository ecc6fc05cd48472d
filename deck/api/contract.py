"""The contract's own routes."""

from uuid import UUID

from fastapi import APIRouter, Response

from contract import response
from contract.errors import NotFound
from contract.modules.base import ModuleContract
from contract.request import Request
from contract.schemas import json_schema
from deck import shapes
from deck.admin import doctor
from deck.api.errors import error_headers
from deck.api.openapi.described import described
from deck.config.schema import Limits
from deck.web.caller import Admitted, Authenticated, json_reply

router = APIRouter(prefix="/v1")


class _OfferedModule(ModuleContract):
    available: bool
    reason: str | None


@router.post("/execute")
@described(Request, gives=response.Response)
async def execute(caller: Admitted) -> Response:
    reply = await caller.execute(caller.json())
    if reply.error:
        return json_reply(reply.response, reply.error.http_status, error_headers(reply.error))
    return json_reply(reply.response)


@router.get("/traces/{trace_id}/progress")
@described(gives=shapes.Progress)
async def progress(caller: Authenticated, trace_id: UUID) -> Response:
    if found := caller.alfred.progress(caller.user, trace_id):
        return json_reply(found)
    raise NotFound("This DECK is not running that trace", code="TRACE_NOT_FOUND")


@router.post("/route")
@described(Request, gives=shapes.Plan)
async def route(caller: Authenticated) -> Response:
    return json_reply(caller.alfred.explain(caller.user, await caller.json()))


@router.get("/modules")
@described(gives={"modules": list[_OfferedModule], "limits": Limits})
async def modules(caller: Authenticated) -> Response:
    described = doctor.modules(caller.alfred, caller.user)
    return json_reply({"modules": described, "limits": caller.config.limits})


@router.get("/schemas/{name}")
@described(gives=shapes.Object)
async def schema(caller: Authenticated, name: str) -> Response:
    return json_reply(json_schema(name))
