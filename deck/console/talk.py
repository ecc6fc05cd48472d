"""The Talk page's WebSocket. A browser cannot give one a bearer token, so it brings its cookie."""

from functools import partial

from fastapi import APIRouter, WebSocket

from deck.console.cookies import socket_user
from deck.web.voice import serve_conversation

router = APIRouter()


@router.websocket("/console/voice")
async def voice(socket: WebSocket) -> None:
    await serve_conversation(socket, partial(socket_user, socket))
