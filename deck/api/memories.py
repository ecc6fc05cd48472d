"""Memories."""

from uuid import UUID

from fastapi import APIRouter, Response

from deck import shapes
from deck.api.openapi.described import ABOUT_A_USER, RUNS_A_MODULE, described
from deck.api.sherpa_requests import ForSherpa
from deck.sherpa import inputs
from deck.sherpa.memory import memories, recordings
from deck.sherpa.memory.search import search
from deck.web.caller import json_reply

router = APIRouter(prefix="/memories", tags=["Memories"])


@router.post("", response_model=shapes.Memory)
@described(
    inputs.NewMemory,
    example={"content": "The boiler is serviced every October."},
    fails=ABOUT_A_USER,
)
async def add_memory(caller: ForSherpa) -> Response:
    """Remember a text.

    It succeeds with every model down, and keywords find it at once.
    """
    return json_reply(await memories.add(caller.sherpa, *await caller.about(inputs.NewMemory)))


@router.get("", response_model=shapes.Memories)
@described(inputs.MemoryPage, fails=ABOUT_A_USER)
async def list_memories(caller: ForSherpa) -> Response:
    """List memories, newest first."""
    return json_reply(await memories.recent(caller.sherpa, *await caller.about(inputs.MemoryPage)))


@router.post("/search", response_model=shapes.Matches)
@described(
    inputs.Query, example={"query": "when is the boiler serviced?", "limit": 1}, fails=ABOUT_A_USER
)
async def search_memories(caller: ForSherpa) -> Response:
    """Find memories by meaning and by keyword.

    If the query cannot be embedded it searches by keyword alone, with a warning.
    """
    return json_reply(await search(caller.sherpa, *await caller.about(inputs.Query)))


@router.post("/recordings", response_model=shapes.Memory | shapes.NoMemory)
@described(
    inputs.NewRecording,
    example={
        "transcript_ref": "hostinger://processed/2026/03/24/8d3f6b21-0a47-4e9c-b5d8-3c2e1f7a9064",
        "name": "note.ogg",
    },
    fails=ABOUT_A_USER,
)
async def remember_recording(caller: ForSherpa) -> Response:
    """Remember a transcript, with the time of each thing said.

    A recording with no speech gives a null `memory_id`.
    """
    memory = await recordings.remember(caller.sherpa, *await caller.about(inputs.NewRecording))
    return json_reply(memory or {"memory_id": None})


@router.post("/reembed", response_model=shapes.EmbeddingStatus)
@described(inputs.Reembedding, example={"model": None}, fails=RUNS_A_MODULE)
async def start_reembedding(caller: ForSherpa) -> Response:
    """Move every memory and event to another embedding model.

    For the owner. With no `model`, the configured one. Search keeps working meanwhile.
    """
    caller.require_owner()
    sherpa, body = caller.sherpa, await caller.read(inputs.Reembedding)
    await sherpa.embedder.change_model(caller.user, body.model)
    await sherpa.wake("reembed")
    await sherpa.wake("embed")
    return json_reply(await sherpa.embedder.status())


@router.get("/reembed", response_model=shapes.EmbeddingStatus)
@described(fails=[403, 429])
async def get_reembedding(caller: ForSherpa) -> Response:
    """For the owner, see how far embedding is."""
    caller.require_owner()
    return json_reply(await caller.sherpa.embedder.status())


@router.get("/{memory_id}", response_model=shapes.Memory)
@described(inputs.About, fails=ABOUT_A_USER)
async def get_memory(caller: ForSherpa, memory_id: UUID) -> Response:
    """Get a memory."""
    subject, _ = await caller.about(inputs.About)
    async with caller.sherpa.database.transaction(subject.user_id) as transaction:
        return json_reply(memories.shown(await memories.find(transaction, subject, memory_id)))


@router.patch("/{memory_id}", response_model=shapes.Memory)
@described(
    inputs.MemoryEdit,
    example={"content": "The boiler is serviced every November."},
    fails=ABOUT_A_USER,
)
async def edit_memory(caller: ForSherpa, memory_id: UUID) -> Response:
    """Change a memory's text or type, or raise its sensitivity."""
    subject, body = await caller.about(inputs.MemoryEdit)
    return json_reply(await memories.edit(caller.sherpa, subject, memory_id, body))


@router.delete("/{memory_id}", response_model=shapes.Forgotten)
@described(inputs.About, fails=ABOUT_A_USER)
async def forget_memory(caller: ForSherpa, memory_id: UUID) -> Response:
    """Delete a memory for good."""
    subject, _ = await caller.about(inputs.About)
    await memories.forget(caller.sherpa, subject, memory_id)
    return json_reply({"memory_id": memory_id, "status": "forgotten"})
