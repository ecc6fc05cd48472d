"""A spoken conversation, or live captions, over a WebSocket, for the API and the console."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import WebSocket, WebSocketDisconnect
from starlette.websockets import WebSocketState

from contract.errors import DeckError, QueueFull
from deck.penny.frames import HungUp, error_frame
from deck.penny.session import Session, converse, opening
from deck.requests import Json
from deck.web.caller import to_json
from deck.web.parts import parts_of
from ledger.users import User

_POLICY_VIOLATION = 1008
_open: set[int] = set()


@dataclass(frozen=True)
class _Socket:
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


async def serve_conversation(
    socket: WebSocket, check_token: Callable[[], Awaitable[User]], session: Session = converse
) -> None:
    """An error raised before the socket is accepted becomes an HTTP reply, as on other routes."""
    parts, user = parts_of(socket), await check_token()
    alfred = parts.alfred
    limit = parts.services.config.limits.conversations
    if len(_open) >= limit:
        raise QueueFull(f"{limit} conversations are open (limits.conversations)")
    with alfred.admitted(), contextlib.ExitStack() as stack:
        _open.add(id(socket))
        stack.callback(_open.remove, id(socket))
        await socket.accept()
        connection, code = _Socket(socket), 1000
        try:
            with contextlib.suppress(HungUp):
                start = await opening(connection)
                await session(parts.sherpa, user, start, connection, check_token)
        except DeckError as error:
            await connection.send(error_frame(error))
            code = _POLICY_VIOLATION
    with _unless_closed():
        await socket.close(code)
