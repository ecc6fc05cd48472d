"""MCP over streamable HTTP."""

import asyncio
import importlib
import logging
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, FastAPI, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from contract.base import OmittedIfNone, Record
from contract.errors import BadInput, PolicyRefusal, SetupError
from deck.api.errors import Errors
from deck.api.openapi.described import described
from deck.config.schema import MEGABYTE
from deck.requests import Json
from deck.web.caller import Admitted

if TYPE_CHECKING:
    import httpx
    from mcp.server.mcpserver import Context

log = logging.getLogger(__name__)
router = APIRouter(tags=["Memories"])


class JsonRpcReply(Record):
    jsonrpc: Literal["2.0"]
    id: int | str | None
    result: OmittedIfNone[Json] = None
    error: OmittedIfNone[Json] = None


_REFUSAL = {"model": Errors | JsonRpcReply, "description": "DECK's refusal, or the protocol's own"}
_PROTOCOL_REPLIES = {
    202: {"description": "A notification was taken"},
    **dict.fromkeys((400, 404, 406, 415), _REFUSAL),
}


class _AsgiResponse(Response):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


@router.post("/mcp", response_model=JsonRpcReply)
@described(
    example={
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "get_user_state", "arguments": {}},
    },
    body={
        "type": "object",
        "required": ["jsonrpc"],
        "properties": {
            "jsonrpc": {"const": "2.0"},
            "id": {"type": ["integer", "string"]},
            "method": {"type": "string"},
            "params": {"type": "object"},
        },
    },
    responses=_PROTOCOL_REPLIES,
    fails=[403, 429],
)
async def mcp(caller: Admitted) -> Response:
    """Call the MCP tools.

    The Model Context Protocol over streamable HTTP, stateless, with JSON replies.
    """
    # Stateless, so there is no stream to GET and no session to DELETE.
    headers, app = caller.http.headers, caller.http.app
    if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
        raise PolicyRefusal("Pages from other origins may not call MCP", code="FOREIGN_ORIGIN")
    if not headers.get("content-type", "").lower().startswith("application/json"):
        raise BadInput("Send Content-Type: application/json")
    # The SDK takes time to import and memory to keep, so it waits for its first caller.
    if not hasattr(app.state, "mcp") or app.state.mcp_task.done():
        app.state.mcp = asyncio.get_running_loop().create_future()
        app.state.mcp_task = asyncio.create_task(_serve(app, caller.config.limits.json_mb))
    handler, serving = app.state.mcp, app.state.mcp_task
    await asyncio.wait([handler, serving], return_when=asyncio.FIRST_COMPLETED)
    if serving.done():
        message = f"MCP could not start: {serving.exception()!r:.300}"
        log.error("%s", message)
        raise SetupError(message)
    return _AsgiResponse(handler.result())


async def _serve(app: FastAPI, body_mb: int) -> None:
    await asyncio.to_thread(importlib.import_module, "deck.api.mcp_tools")
    import httpx
    from mcp.server.transport_security import TransportSecuritySettings

    from deck.api.mcp_tools import build_server

    def connect(ctx: "Context[Any, Any]") -> "httpx.AsyncClient":
        """The SDK runs a tool in its request's context, so `current_link` is still the caller's."""
        return httpx.AsyncClient(
            transport=httpx.ASGITransport(app, raise_app_exceptions=False),
            base_url="http://deck",
            headers={"authorization": (ctx.headers or {})["authorization"]},
            trust_env=False,
        )

    server = build_server(connect, reads_files=False)
    handler = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=body_mb * MEGABYTE,
        # Any host name may reach DECK: DNS rebinding gains no token, and the route checks Origin.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    async with server.session_manager.run():
        app.state.mcp.set_result(handler)
        await asyncio.Future()
