"""Adding memories: files, written notes and spoken ones."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import unquote
from uuid import uuid5

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect

from contract.base import validate
from contract.boundary import check_json
from deck.console import people
from deck.console.cookies import socket_user, zone_of
from deck.console.pages import address, console_router, see
from deck.console.visitor import Working
from deck.penny.listening import SAMPLE_RATE
from deck.penny.session import caption
from deck.sherpa import inputs
from deck.sherpa.handling import requested, storable
from deck.sherpa.identity import Subject
from deck.sherpa.memory import files, memories
from deck.web.caller import json_reply
from deck.web.parts import parts_of
from deck.web.voice import serve_conversation

router = console_router()
sockets = APIRouter()

_PADDING_S = 0.1
"""Opus makes a recording a little longer."""


@router.post("/console/memories/new")
async def write(visitor: Working) -> Response:
    about, memory = await people.subject(visitor), visitor.read(inputs.NewMemory)
    kept = await memories.add(visitor.sherpa, about, memory)
    if kept.content != memory.content:
        # The form's id is taken: it was sent before with other words, and its page stayed.
        memory.memory_id = uuid5(kept.memory_id, memory.content)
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
    parts, user = parts_of(socket), await socket_user(socket)
    given = {**socket.query_params, "timezone": zone_of(socket).key}
    file, config = validate(inputs.NewFile, given), parts.services.config
    storable(requested(file), config)  # A refusal at the end might find nobody there to see it.
    with parts.alfred.admitted():
        await socket.accept()
        if sound := await _listen(socket, 3600 * config.limits.recording_hours):
            await files.add(parts.sherpa, Subject(user, file.product), file, _once(sound))
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_json({"type": "kept"})
        await socket.close()


async def _listen(socket: WebSocket, most_s: float) -> bytes | None:
    """Until anything but whole samples comes, or the recording would be too long to read."""
    # Imported late, so that the daemon starts sooner.
    from media.audio.live_encoding import OpusRecording

    recording = OpusRecording(SAMPLE_RATE)
    while (pcm := (message := await socket.receive()).get("bytes")) and len(pcm) % 2 == 0:
        if recording.seconds + len(pcm) / 2 / SAMPLE_RATE > most_s - _PADDING_S:
            break
        await asyncio.to_thread(recording.add, pcm)
    return recording.finish() if recording.seconds and message.get("text") != "discard" else None


async def _once(content: bytes) -> AsyncIterator[bytes]:
    yield content
