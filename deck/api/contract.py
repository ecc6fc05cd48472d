"""The contract's own routes."""

from typing import Any
from uuid import UUID

from fastapi import APIRouter, Response

from contract import response
from contract.base import Record
from contract.errors import NotFound
from contract.modules.base import ModuleContract
from contract.request import Request
from contract.schemas import json_schema
from deck.admin import doctor
from deck.alfred.routing.explanation import RouteExplanation
from deck.alfred.run import Progress
from deck.api.errors import error_headers
from deck.api.openapi.described import REQUEST_EXAMPLE, RUNS_A_MODULE, described
from deck.config.schema import Limits
from deck.web.caller import Admitted, Authenticated, json_reply

router = APIRouter(prefix="/v1", tags=["Contract"])


class OfferedModule(ModuleContract):
    available: bool
    reason: str | None


class ModuleList(Record):
    modules: list[OfferedModule]
    limits: Limits


@router.post("/execute", response_model=response.Response)
@described(Request, example=REQUEST_EXAMPLE, fails=RUNS_A_MODULE)
async def execute(caller: Admitted) -> Response:
    """Run a module.

    Hanging up cancels the work. A failure has the same body, with `errors`. The reply: SUCCESS,
    FALLBACK or PARTIAL.
    """
    reply = await caller.execute(caller.json())
    if reply.error:
        return json_reply(reply.response, reply.error.http_status, error_headers(reply.error))
    return json_reply(reply.response)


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


@router.get("/modules", response_model=ModuleList)
async def list_modules(caller: Authenticated) -> Response:
    """List each module's M-CONTRACT, whether it can run, and DECK's limits."""
    described = doctor.modules(caller.alfred, caller.user)
    return json_reply({"modules": described, "limits": caller.config.limits})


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
