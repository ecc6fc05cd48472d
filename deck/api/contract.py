"""The contract's own routes."""

from collections.abc import AsyncIterator
from typing import Any
from uuid import UUID

from fastapi import APIRouter, Response

from contract import response
from contract.base import Record
from contract.errors import NotFound
from contract.request import Request
from contract.schemas import json_schema
from deck.admin.doctor import OfferedModule
from deck.alfred.execution import Reply
from deck.alfred.routing.explanation import RouteExplanation
from deck.alfred.run import Progress
from deck.api.errors import error_headers
from deck.api.openapi.described import REQUEST_EXAMPLE, RUNS_A_MODULE, described
from deck.config.schema import Limits
from deck.requests import JSON_LINES
from deck.web.caller import Admitted, Authenticated, json_reply, to_json
from deck.web.streaming import Running, Stream, started

router = APIRouter(prefix="/v1", tags=["Contract"])

_LINE = {
    "description": "One line. Each has a `part`, but the last, which has `status` and `response`.",
    "type": "object",
}


class ModuleList(Record):
    modules: list[OfferedModule]
    limits: Limits


@router.post("/execute", response_model=response.Response)
@described(
    Request,
    example=REQUEST_EXAMPLE,
    content={JSON_LINES: {"schema": _LINE, "example": {"part": {"text": "Hola"}}}},
    fails=RUNS_A_MODULE,
)
async def execute(caller: Admitted) -> Response:
    """Run a module.

    Hanging up cancels the work. A failure has the same body, with `errors`. With `Accept:
    application/x-ndjson`, a long transcript or a chat answer comes in parts. The reply: SUCCESS,
    FALLBACK or PARTIAL.
    """
    if caller.http.headers.get("accept") != JSON_LINES:
        return _whole(await caller.execute(caller.json()))
    with started(caller, caller.json(), lambda: True) as running:
        if await running.first_source():
            return Stream(_lines(running), running, media_type=JSON_LINES)
        return _whole(running.reply)


def _whole(reply: Reply) -> Response:
    if reply.error:
        return json_reply(reply.response, reply.error.http_status, error_headers(reply.error))
    return json_reply(reply.response)


async def _lines(running: Running) -> AsyncIterator[bytes]:
    async for part in running.parts():
        yield to_json({"part": part}) + b"\n"
    error = running.reply.error
    status = error.http_status if error else 200
    yield to_json({"status": status, "response": running.reply.response}) + b"\n"


@router.get("/traces/{trace_id}/progress")
@described(fails=[404])
async def get_progress(caller: Authenticated, trace_id: UUID) -> Progress:
    """See how far a running request is.

    Only the DECK that runs it knows. Before and after, this is a 404.
    """
    if found := caller.alfred.progress(caller.user, trace_id):
        return found
    raise NotFound("This DECK is not running that trace", code="TRACE_NOT_FOUND")


@router.post("/route")
@described(Request, example=REQUEST_EXAMPLE, fails=[403, 404])
async def route(caller: Authenticated) -> RouteExplanation:
    """Explain where a request would go.

    It calls nobody, and needs no content.
    """
    return caller.alfred.explain(caller.user, await caller.json())


@router.get("/modules")
async def list_modules(caller: Authenticated) -> ModuleList:
    """List each module's M-CONTRACT, whether it can run, and DECK's limits."""
    return ModuleList(modules=caller.parts.doctor.modules(caller.user), limits=caller.config.limits)


@router.get("/schemas/{name}", response_model=dict[str, Any])
@described(
    fails=[404],
    parameters={
        "name": {
            "description": "`request`, `response`, `m_contract`, `session_start`, or one that an "
            "M-CONTRACT names",
            "example": "hasher_input_v1",
        }
    },
)
async def get_schema(caller: Authenticated, name: str) -> Response:
    """Get a JSON Schema."""
    return json_reply(json_schema(name))
