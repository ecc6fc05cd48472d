"""Memories."""

from uuid import UUID

from fastapi import APIRouter, Response

from deck import shapes
from deck.api.openapi.described import described
from deck.api.sherpa_requests import Visiting
from deck.sherpa import inputs
from deck.sherpa.memory import memories, recordings
from deck.sherpa.memory.search import search
from deck.web.caller import json_reply

router = APIRouter(prefix="/memories")


@router.post("")
@described(inputs.NewMemory, gives=shapes.Memory)
async def add(visit: Visiting) -> Response:
    return json_reply(await memories.add(visit.sherpa, *await visit.about(inputs.NewMemory)))


@router.get("")
@described(inputs.MemoryPage, gives=shapes.Memories)
async def recent(visit: Visiting) -> Response:
    return json_reply(await memories.recent(visit.sherpa, *await visit.about(inputs.MemoryPage)))


@router.post("/search")
@described(inputs.Query, gives=shapes.Matches)
async def find(visit: Visiting) -> Response:
    return json_reply(await search(visit.sherpa, *await visit.about(inputs.Query)))


@router.post("/recordings")
@described(inputs.NewRecording, gives=shapes.Memory | shapes.NoMemory)
async def add_recording(visit: Visiting) -> Response:
    memory = await recordings.remember(visit.sherpa, *await visit.about(inputs.NewRecording))
    return json_reply(memory or {"memory_id": None})


@router.post("/reembed")
@described(inputs.Reembedding, gives=shapes.EmbeddingStatus)
async def reembed(visit: Visiting) -> Response:
    visit.caller.require_owner()
    sherpa, body = visit.sherpa, await visit.read(inputs.Reembedding)
    await sherpa.embedder.change_model(visit.caller.user, body.model)
    await sherpa.wake("reembed")
    await sherpa.wake("embed")
    return json_reply(await sherpa.embedder.status())


@router.get("/reembed")
@described(gives=shapes.EmbeddingStatus)
async def reembedding(visit: Visiting) -> Response:
    visit.caller.require_owner()
    return json_reply(await visit.sherpa.embedder.status())


@router.get("/{memory_id}")
@described(inputs.About, gives=shapes.Memory)
async def one(visit: Visiting, memory_id: UUID) -> Response:
    subject, _ = await visit.about(inputs.About)
    async with visit.sherpa.database.transaction(subject.user_id) as transaction:
        return json_reply(memories.shown(await memories.find(transaction, subject, memory_id)))


@router.patch("/{memory_id}")
@described(inputs.MemoryEdit, gives=shapes.Memory)
async def edit(visit: Visiting, memory_id: UUID) -> Response:
    subject, body = await visit.about(inputs.MemoryEdit)
    return json_reply(await memories.edit(visit.sherpa, subject, memory_id, body))


@router.delete("/{memory_id}")
@described(inputs.About, gives=shapes.Forgotten)
async def forget(visit: Visiting, memory_id: UUID) -> Response:
    subject, _ = await visit.about(inputs.About)
    await memories.forget(visit.sherpa, subject, memory_id)
    return json_reply({"memory_id": memory_id, "status": "forgotten"})
