"""The contract's own routes."""

from uuid import UUID

from fastapi import APIRouter, Response

from contract import response
from contract.errors import NotFound
from contract.modules.base import ModuleContract
from contract.request import Request
from contract.schemas import json_schema
from deck import doctor, shapes
from deck.api.door import Admitted, Entered, json_reply
from deck.api.errors import error_headers
from deck.api.openapi.described import described
from deck.config.schema import Limits

router = APIRouter(prefix="/v1")


class _OfferedModule(ModuleContract):
    available: bool
    reason: str | None


@router.post("/execute")
@described(Request, gives=response.Response)
async def execute(door: Admitted) -> Response:
    reply = await door.execute(door.json())
    if reply.error:
        return json_reply(reply.response, reply.error.http_status, error_headers(reply.error))
    return json_reply(reply.response)


@router.get("/traces/{trace_id}/progress")
@described(gives=shapes.Progress)
async def progress(door: Entered, trace_id: UUID) -> Response:
    if found := door.alfred.progress(door.user, trace_id):
        return json_reply(found)
    raise NotFound("This DECK is not running that trace", code="TRACE_NOT_FOUND")


@router.post("/route")
@described(Request, gives=shapes.Plan)
async def route(door: Entered) -> Response:
    return json_reply(door.alfred.explain(door.user, await door.json()))


@router.get("/modules")
@described(gives={"modules": list[_OfferedModule], "limits": Limits})
async def modules(door: Entered) -> Response:
    described = doctor.modules(door.alfred, door.user)
    return json_reply({"modules": described, "limits": door.config.limits})


@router.get("/schemas/{name}")
@described(gives=shapes.Object)
async def schema(door: Entered, name: str) -> Response:
    return json_reply(json_schema(name))
