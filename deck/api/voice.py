"""The WebSocket for spoken conversations."""

import contextlib
import functools
from dataclasses import dataclass

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.websockets import WebSocketState

from contract.errors import DeckError, QueueFull
from deck.alfred.alfred import Alfred
from deck.alfred.requests import Json
from deck.console.cookies import socket_user
from deck.penny.frames import HungUp, error_frame
from deck.penny.session import converse
from deck.web.caller import to_json

router = APIRouter()

_POLICY_VIOLATION = 1008
_open: set[int] = set()


@dataclass(frozen=True)
class _Line:
    socket: WebSocket

    async def receive(self) -> str | bytes:
        if self.socket.client_state is WebSocketState.CONNECTED:
            message = await self.socket.receive()
            if message["type"] == "websocket.receive":
                text: str | None = message.get("text")
                return bytes(message["bytes"]) if text is None else text
        raise HungUp

    async def send(self, frame: Json | bytes) -> None:
        with _unless_closed():
            if isinstance(frame, bytes):
                await self.socket.send_bytes(frame)
            else:
                await self.socket.send_text(to_json(frame).decode())


def _unless_closed() -> contextlib.suppress:
    return contextlib.suppress(WebSocketDisconnect, RuntimeError)


@router.websocket("/ws/voice")
async def voice(socket: WebSocket) -> None:
    """An error raised before the socket is accepted becomes an HTTP reply, as on other routes."""
    alfred: Alfred = socket.app.state.alfred
    check_token = functools.partial(socket_user, socket)
    user = await check_token()
    limit = alfred.services.config.current().limits.conversations
    if len(_open) >= limit:
        raise QueueFull(f"{limit} conversations are open (limits.conversations)")
    with alfred.admitted(), contextlib.ExitStack() as stack:
        _open.add(id(socket))
        stack.callback(_open.remove, id(socket))
        await socket.accept()
        line, code = _Line(socket), 1000
        try:
            await converse(socket.app.state.background.upkeep.sherpa, user, line, check_token)
        except DeckError as error:
            await line.send(error_frame(error))
            code = _POLICY_VIOLATION
    with _unless_closed():
        await socket.close(code)
