"""The WebSockets for spoken conversations and live captions."""

from functools import partial

from fastapi import APIRouter, WebSocket

from deck.penny.session import caption
from deck.web.authentication import authenticate
from deck.web.caller import bearer_token
from deck.web.parts import parts_of
from deck.web.voice import serve_conversation

router = APIRouter()


@router.websocket("/ws/voice")
async def voice(socket: WebSocket) -> None:
    services = parts_of(socket).services
    await serve_conversation(socket, partial(authenticate, services, bearer_token(socket)))


@router.websocket("/ws/captions")
async def captions(socket: WebSocket) -> None:
    services = parts_of(socket).services
    await serve_conversation(socket, partial(authenticate, services, bearer_token(socket)), caption)
