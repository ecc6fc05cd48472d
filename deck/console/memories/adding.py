"""Adding memories: files, written notes and spoken ones."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import unquote

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect

from contract.base import validate
from contract.boundary import check_json
from deck.console import people
from deck.console.cookies import socket_user
from deck.console.pages import address, console_router, see
from deck.console.visitor import Working
from deck.penny.frames import MAX_FRAME_BYTES
from deck.penny.listening import SAMPLE_RATE
from deck.penny.session import caption
from deck.sherpa import inputs
from deck.sherpa.identity import Subject
from deck.sherpa.memory import files, memories
from deck.web.caller import json_reply
from deck.web.parts import parts_of
from deck.web.voice import serve_conversation

router = console_router()
sockets = APIRouter()

_LONGEST_FRAME_S = MAX_FRAME_BYTES / 2 / SAMPLE_RATE


@router.post("/console/memories/new")
async def write(visitor: Working) -> Response:
    about, memory = await people.subject(visitor), visitor.read(inputs.NewMemory)
    await memories.add(visitor.sherpa, about, memory)
    return see("/", done="remembered", **people.named(visitor))


@router.post("/console/memories/files")
async def upload(visitor: Working) -> Response:
    visitor.fields["name"] = unquote(visitor.http.headers.get("x-file-name", ""))
    visitor.fields["timezone"] = visitor.zone.key
    check_json(visitor.fields, "form")
    about, file = await people.subject(visitor), visitor.read(inputs.NewFile)
    chunks = visitor.stream(visitor.config.limits.upload_mb, "upload_mb")
    added = await files.add(visitor.sherpa, about, file, chunks)
    link = address(f"/console/memories/{added.memory_id}", **people.named(visitor))
    return json_reply({"is_new": added.is_new, "open": link})


@sockets.websocket("/console/captions")
async def captions(socket: WebSocket) -> None:
    await serve_conversation(socket, partial(socket_user, socket), caption)


@sockets.websocket("/console/memories/note")
async def speak(socket: WebSocket) -> None:
    """Takes samples, and keeps them as a recording however the socket ends, unless told not to."""
    # Imported late, so that the daemon starts sooner.
    from media.audio.live_encoding import OpusRecording

    parts, user = parts_of(socket), await socket_user(socket)
    file = validate(inputs.NewFile, dict(socket.query_params))
    most_s = 3600 * parts.services.config.limits.recording_hours - _LONGEST_FRAME_S
    with parts.alfred.admitted():
        await socket.accept()
        recording = OpusRecording(SAMPLE_RATE)
        message = await socket.receive()
        while message.get("bytes") and recording.seconds < most_s:
            await asyncio.to_thread(recording.add, message["bytes"])
            message = await socket.receive()
        if recording.seconds and message.get("text") != "discard":
            await files.add(
                parts.sherpa, Subject(user, file.product), file, _once(recording.finish())
            )
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_json({"type": "kept"})
        await socket.close()


async def _once(content: bytes) -> AsyncIterator[bytes]:
    yield content
